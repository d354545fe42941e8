"""HTML reports, SVG drawings and Matplotlib figures."""
