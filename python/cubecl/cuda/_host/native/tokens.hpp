// Splits C++ into as much of its tokens as the translator needs.
#pragma once

#include <ctype.h>

#include "system.hpp"

namespace cubecl_host {

// A word, a number, a quoted literal, `::`, or one other character. The last token is empty.
struct Token {
  const char* start;
  const char* end;
  const Token* partner;  // Of an opening bracket, the one that closes it.

  int size() const { return int(end - start); }
  bool is_last() const { return start == end; }
  bool is(const char* text) const { return !strncmp(start, text, size()) && !text[size()]; }
  // Whether it is one of the words of a text such as "for while".
  bool is_among(const char* words) const {
    for (const char* word = words; *word; word += strspn(word, " ")) {
      const int length = int(strcspn(word, " "));
      if (length == size() && !strncmp(start, word, length)) return true;
      word += length;
    }
    return false;
  }
};

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c & 0x80; }

static const char* past(const char* at, const char* ending) {
  const char* found = strstr(at, ending);
  return found ? found + strlen(ending) : at + strlen(at);
}

static const char* past_blanks(const char* at) {
  while (true) {
    if (isspace((unsigned char)*at) || *at == '\\') ++at;
    else if (!strncmp(at, "//", 2)) at = past(at, "\n");
    else if (!strncmp(at, "/*", 2)) at = past(at + 2, "*/");
    else return at;
  }
}

static const char* past_token(const char* at) {
  if (*at == '"' || *at == '\'') {
    const char quote = *at++;
    while (*at && *at != quote && *at != '\n') at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
  }
  if (!is_in_word(*at)) return at + (strncmp(at, "::", 2) ? *at != 0 : 2);
  const bool is_number = isdigit((unsigned char)*at);
  while (is_in_word(*at) || (is_number && *at == '\'')) ++at;
  return at;
}

// Empty tokens stand on both sides of the result, so a rule may look a little past either end.
static const Token* tokenize(Bytes text) {
  const size_t margin = 4, most = text.size + 2 * margin;
  Token* const first = static_cast<Token*>(allocate(most * sizeof(Token))) + margin;
  Token** const open = static_cast<Token**>(allocate(most * sizeof(Token*)));
  for (size_t i = 1; i <= margin; ++i) *(first - i) = {text.data, text.data, nullptr};
  size_t depth = 0, empty = 0;
  const char* at = text.data;
  for (Token* token = first; empty < margin; empty += token++->is_last()) {
    token->start = past_blanks(at);
    token->end = at = past_token(token->start);
    if (token->is_among("( [ {")) open[depth++] = token;
    if (token->is_among(") ] }") && depth) open[--depth]->partner = token;
  }
  return first;
}

}  // namespace cubecl_host
