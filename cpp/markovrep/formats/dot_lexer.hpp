#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "markovrep/errors/errors.hpp"
#include "markovrep/support/types.hpp"

namespace markovrep::dot {

enum class TokenKind { kEndOfFile, kSymbol, kWord, kQuotedString, kHtmlString };

struct Token {
  TokenKind kind = TokenKind::kEndOfFile;
  std::string_view text;
  int32_t line = 1;

  bool is_symbol(std::string_view symbol) const { return kind == TokenKind::kSymbol && text == symbol; }
  bool is_id() const { return kind != TokenKind::kEndOfFile && kind != TokenKind::kSymbol; }
  // Keywords are case-insensitive. `keyword` must be in lower case.
  bool is_keyword(std::string_view keyword) const {
    return kind == TokenKind::kWord &&
           std::ranges::equal(text, keyword, [](char actual, char expected) { return (actual | 32) == expected; });
  }
};

[[noreturn]] inline void throw_parse_error(int32_t line, const std::string& message) {
  throw InputError("line " + std::to_string(line) + ": " + message);
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : remaining_(text) {}

  Token read_token() {
    skip_whitespace_and_comments();
    const int32_t line = line_;
    if (remaining_.empty()) return {TokenKind::kEndOfFile, {}, line};
    if (remaining_[0] == '"' || remaining_[0] == '<') {
      const bool is_quoted = remaining_[0] == '"';
      const std::string_view lexeme = consume_characters(is_quoted ? measure_quoted_string() : measure_html_string());
      return {is_quoted ? TokenKind::kQuotedString : TokenKind::kHtmlString, lexeme.substr(1, lexeme.size() - 2), line};
    }
    if (remaining_.starts_with("->") || remaining_.starts_with("--")) {
      return {TokenKind::kSymbol, consume_characters(2), line};
    }
    size_t word_length = remaining_[0] == '-';
    while (word_length < remaining_.size() && is_word_character(remaining_[word_length])) ++word_length;
    if (word_length == 0) return {TokenKind::kSymbol, consume_characters(1), line};
    return {TokenKind::kWord, consume_characters(word_length), line};
  }

 private:
  static bool is_word_character(unsigned char character) {
    const bool is_digit = character >= '0' && character <= '9';
    const bool is_alphabetic = (character | 32) >= 'a' && (character | 32) <= 'z';
    return character >= 128 || character == '_' || character == '.' || is_digit || is_alphabetic;
  }

  std::string_view consume_characters(size_t n_characters) {
    const std::string_view consumed = remaining_.substr(0, n_characters);
    for (const char character : consumed) line_ += character == '\n';
    remaining_.remove_prefix(consumed.size());
    return consumed;
  }

  void skip_whitespace_and_comments() {
    while (!remaining_.empty()) {
      if (static_cast<unsigned char>(remaining_[0]) <= ' ') {
        consume_characters(1);
      } else if (remaining_[0] == '#' || remaining_.starts_with("//")) {
        consume_characters(remaining_.find('\n'));
      } else if (remaining_.starts_with("/*")) {
        const size_t end = remaining_.find("*/", 2);
        if (end == remaining_.npos) throw_parse_error(line_, "unterminated comment; expected '*/'");
        consume_characters(end + 2);
      } else {
        return;
      }
    }
  }

  // These return the length of the string at the start of remaining_, including its delimiters.
  size_t measure_quoted_string() const {
    for (size_t i = 1; i < remaining_.size(); i += remaining_[i] == '\\' ? 2 : 1) {
      if (remaining_[i] == '"') return i + 1;
    }
    throw_parse_error(line_, "unterminated quoted string; expected '\"'");
  }

  size_t measure_html_string() const {
    size_t depth = 0;
    for (size_t i = 0; i < remaining_.size(); ++i) {
      if (remaining_[i] == '<') ++depth;
      if (remaining_[i] == '>' && --depth == 0) return i + 1;
    }
    throw_parse_error(line_, "unterminated HTML string; expected '>'");
  }

  std::string_view remaining_;
  int32_t line_ = 1;
};

}  // namespace markovrep::dot
