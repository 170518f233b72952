// Rewrites the few parts of CUDA text that no header can give a meaning. Lines keep their numbers.
// `host` stands for `::cubecl_host` here:
//
//     __shared__ float s[8];             static float s[8];        one block runs at a time
//     extern __shared__ float s[];       static float (&s)[] = host::DynamicShared{};
//     return;                            return host::retire();    unless it ends the kernel
//     int32_t(x)                         host::convert<int32_t>(x)
//     __activemask()                     __activemask(PLACE)
//     for (...) { ... }                  for (...) { host::Trip cubecl_trip{PLACE}; ... }
//     asm("add.sat.s32 %0, %1, 4;"       host::ptx::add_sat_s32((r), (a), 4)
//         : "=r"(r) : "r"(a))
//
// A PLACE is a token's number. Lanes at the earliest place run first, so those that a branch has
// divided come together after it. A loop that has an `__activemask` makes its end such a place too,
// or lanes in the next trip would go before those that are still in this one. Places cannot
// order the calls of a helper or a macro, so an `__activemask` outside a kernel is an error.
#pragma once

#include "tokens.hpp"

namespace cubecl_host {

class Translator {
 public:
  Translator(Bytes text, FILE* output) : first(tokenize(text)), copied(text.data), output(output) {}

  void translate(const char* kernel) {
    const char* end = kernel;
    while (is_in_word(*end)) ++end;
    if (*end || end == kernel) stop("`%s` is not the identifier of a kernel", kernel);
    fputs("#include <cuda_runtime.h>\n#line 1 \"kernel.cu\"\n", output);
    const Token* token = first;
    while (!token->is_last()) token = rewrite(token) + 1;
    copy_to(token->end);
    fprintf(output, "\n\n#line 1 \"the launch\"\nCUBECL_HOST_EXPORT(%s)\n", kernel);
  }

 private:
  const Token* const first;
  const char* copied;                 // The text before this has been dealt with.
  const Token* kernel_end = nullptr;  // The closing brace of the last `__global__` function.
  bool is_extern = false;             // Whether the next `__shared__` came after `extern`.
  FILE* const output;

  void copy_to(const char* end) { fwrite(copied, 1, end - copied, output), copied = end; }

  // Copies the text before a token, and drops the tokens up to `last` but for their line ends.
  void drop(const Token* token, const Token* last) {
    copy_to(token->start);
    for (; copied < last->end; ++copied) {
      if (*copied == '\n') fputs("\\\n", output);
    }
  }

  void append(const Token* token, const char* text) { copy_to(token->end), fputs(text, output); }

  // Gives the last token that it has used.
  const Token* rewrite(const Token* token) {
    if (token->is("__global__")) {
      const Token* body = find(token, "{ ;");
      if (body->partner) kernel_end = body->partner;
    } else if (token->is("return") && is_early_return(token)) {
      append(token, " ::cubecl_host::retire()");
    } else if (sets_upstreams_return_flag(token)) {
      copy_to(token[-1].start), fputs("::cubecl_host::retire(), ", output);
    } else if (token->is("__shared__")) {
      return rewrite_shared(token);
    } else if (token->is("extern") && find(token, "__shared__ ; { (")->is("__shared__")) {
      drop(token, token), is_extern = true;
    } else if (token->is_among("int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t")) {
      rewrite_cast(token);
    } else if (token->is("__activemask") && token[1].is("(") && token[2].is(")")) {
      if (kernel_end && token < kernel_end) copy_to(token[1].end), fprintf(output, "%td", token - first);
      else append(token, "_outside_a_kernel");
    } else if (token->is("{") && is_loop_with_activemask(token)) {
      copy_to(token->end);
      fprintf(output, " ::cubecl_host::Trip cubecl_trip{%td};", token->partner - first);
    } else if (token->is_among("asm __asm __asm__")) {
      return rewrite_asm(token);
    }
    return token;
  }

  // The next of these tokens that is not within brackets.
  static const Token* find(const Token* token, const char* wanted) {
    while (!token->is_last() && !token->is_among(wanted)) {
      token = (token->partner ? token->partner : token) + 1;
    }
    return token;
  }

  // One in a helper counts too, as that may hold all of the kernel's body. A macro's may lack its `;`.
  bool is_early_return(const Token* keyword) const {
    if (keyword[1].is(";")) return keyword + 2 != kernel_end || !keyword[-1].is_among("; { }");
    const char* line = keyword->start;
    while (line > first->start && (line[-1] != '\n' || line[-2] == '\\')) --line;
    const char next = keyword->end[strspn(keyword->end, " \t\r")];
    return line[strspn(line, " \t")] == '#' && next == '\n';
  }

  // For `terminate!()`, CubeCL prints `*inv_return_flag_v1 = false;` and an `if` around what follows.
  static bool sets_upstreams_return_flag(const Token* name) {
    return !strncmp(name->start, "inv_return_flag", 15) && name[-2].is_among("; { }") &&
           name[-1].is("*") && name[1].is("=");
  }

  const Token* rewrite_shared(const Token* keyword) {
    const Token* last = keyword;
    drop(keyword, keyword);
    if (last[1].is("extern")) ++last, drop(last, last), is_extern = true;
    // `alignas` may not follow `static`.
    if (last[1].is("alignas") && last[2].partner) last = last[2].partner, copy_to(last->end);
    const bool has_static = keyword[-1].is("static") || last[1].is("static") ||
                            (keyword[-1].is("volatile") && keyword[-2].is("static"));
    if (!has_static) fputs(" static", output);
    for (; is_extern; is_extern = last->is(",")) {
      const Token* name = find(last + 1, "[ ;") - 1;
      if (!name[1].is("[")) break;
      copy_to(name->start), fputs("(&", output), append(name, ")");
      last = find(name, ", ;");
      copy_to(last->start), fputs(" = ::cubecl_host::DynamicShared{}", output);
    }
    is_extern = false;
    return last;
  }

  // Not `operator int32_t()`, `std::int32_t(x)`, nor the declaration `int32_t (*rows)[4]`.
  void rewrite_cast(const Token* type) {
    const Token *before = type - 1, *close = type[1].partner;
    if (!type[1].is("(") || !close || close == type + 2 || close[1].is_among("[ ( =")) return;
    if (before->is("::") || (is_in_word(*before->start) && !before->is_among("return else case"))) return;
    copy_to(type->start), fputs(" ::cubecl_host::convert<", output), append(type, ">");
  }

  bool is_loop_with_activemask(const Token* body) const {
    const Token* head = body - 1;
    if (head->is(")")) {
      while (head > first && head->partner != body - 1) --head;
      --head;
    }
    if (!head->is_among("for while do") || !body->partner) return false;
    while (head < body->partner && !head->is("__activemask")) ++head;
    return head < body->partner;
  }

  // An instruction becomes a call of the function of model/ptx.h that is named after it. If there is
  // none, the compiler's error has that name, and only where the statement is compiled at all.
  const Token* rewrite_asm(const Token* keyword) {
    const Token* open = keyword + 1 + keyword[1].is_among("volatile __volatile__");
    if (!open->is("(") || !open->partner) return keyword;
    drop(keyword, open->partner);
    const Token* token = instructions(open + 1);
    if (token->is_last()) fputs("(void)0", output);
    for (const char* separator = ""; !token->is_last(); separator = ", ") {
      fprintf(output, "%s::cubecl_host::ptx::", separator);
      token = write_operands(write_opcode(token), open);
    }
    return open->partner;
  }

  // The tokens of the PTX in a run of string literals. Escapes are line ends and tabs.
  static const Token* instructions(const Token* literal) {
    Bytes text = {static_cast<char*>(allocate(find(literal, ": )")->end - literal->start)), 0};
    for (; *literal->start == '"'; ++literal) {
      for (const char* at = literal->start + 1; at < literal->end - 1; ++at) {
        text.data[text.size++] = *at == '\\' ? (++at, ' ') : *at;
      }
    }
    return tokenize(text);
  }

  // With one thread at a time, the order, the scope and the space of an access do not matter.
  const Token* write_opcode(const Token* token) {
    if (!is_in_word(*token->start)) return fputs("blocks_and_predicates", output), find(token, "");
    fprintf(output, "%.*s", token->size(), token->start);
    for (++token; token->is_among(". ::"); token += 2) {
      if (token[1].is_among("relaxed acquire release acq_rel cta gpu sys global noftz")) continue;
      fprintf(output, "_%.*s", token[1].size(), token[1].start);
    }
    return token;
  }

  const Token* write_operands(const Token* token, const Token* open) {
    fputc('(', output);
    for (; !token->is_last() && !token->is(";"); ++token) {
      if (token->is("%") && isdigit((unsigned char)*token[1].start)) {
        write_expression(open, atoi((++token)->start));
      } else if (token->is("%")) {
        fputs(token[1].is("%") ? "" : "::cubecl_host::ptx::special_registers().", output);
      } else if (!token->is_among("[ ] { }")) {
        fprintf(output, "%.*s", token->size(), token->start);
      }
    }
    fputc(')', output);
    return token + !token->is_last();
  }

  // The expression of an operand such as `"r"(a + 1)`.
  void write_expression(const Token* open, int number) {
    const Token* operand = find(open + 1, "( )");
    for (; number && operand->is("("); --number) operand = find(operand->partner + 1, "( )");
    if (!operand->is("(")) return (void)fputs("missing_asm_operand", output);
    for (const Token* token = operand; token <= operand->partner; ++token) {
      fprintf(output, "%s%.*s", token[-1].end < token->start ? " " : "", token->size(), token->start);
    }
  }
};

}  // namespace cubecl_host
