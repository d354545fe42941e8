"""From table rows to ordered steps and episode boundaries."""
