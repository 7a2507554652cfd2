// Demangles the name of a type that has no template arguments, such as that of a resource or of the
// value in a variant.
#ifndef RESOLVER_TYPE_NAMES_H_
#define RESOLVER_TYPE_NAMES_H_

#include <string>
#include <string_view>

namespace resolver_type_names {

inline const char* BuiltIn(char code) {
  switch (code) {
    case 'a':
      return "signed char";
    case 'b':
      return "bool";
    case 'c':
      return "char";
    case 'd':
      return "double";
    case 'f':
      return "float";
    case 'h':
      return "unsigned char";
    case 'i':
      return "int";
    case 'j':
      return "unsigned int";
    case 'l':
      return "long";
    case 'm':
      return "unsigned long";
    case 's':
      return "short";
    case 't':
      return "unsigned short";
    case 'v':
      return "void";
    case 'x':
      return "long long";
    case 'y':
      return "unsigned long long";
    default:
      return "";
  }
}

// Takes a length and an identifier of that length from the start of `text`. Empty if there is none.
inline std::string_view TakeIdentifier(std::string_view& text) {
  size_t length = 0;
  while (!text.empty() && text[0] >= '0' && text[0] <= '9' && length <= text.size()) {
    length = 10 * length + (text[0] - '0');
    text.remove_prefix(1);
  }
  if (length > text.size()) return {};
  const std::string_view identifier = text.substr(0, length);
  text.remove_prefix(length);
  return identifier.rfind("_GLOBAL__N", 0) == 0 ? "(anonymous namespace)" : identifier;
}

// Empty for any other kind of name.
inline std::string Demangled(std::string_view text) {
  if (text.size() == 1) return BuiltIn(text[0]);
  const bool is_nested = !text.empty() && text.front() == 'N' && text.back() == 'E';
  if (is_nested) text = text.substr(1, text.size() - 2);
  std::string name;
  if (text.rfind("St", 0) == 0) {
    name = "std::";
    text.remove_prefix(2);
  }
  while (true) {
    const std::string_view identifier = TakeIdentifier(text);
    if (identifier.empty()) return {};
    name += identifier;
    if (text.empty()) return name;
    if (!is_nested) return {};
    name += "::";
  }
}

}  // namespace resolver_type_names

#endif  // RESOLVER_TYPE_NAMES_H_
