#include <ctype.h>
#include <ruby.h>

static VALUE count_words(VALUE self, VALUE text) {
  const char *next = StringValueCStr(text);
  long words = 0;
  for (int in_word = 0; *next; next++) {
    int is_letter = !isspace((unsigned char)*next);
    words += is_letter && !in_word;
    in_word = is_letter;
  }
  return LONG2NUM(words);
}

void Init_tally_native(void) {
  VALUE tally = rb_define_module("Tally");
  rb_define_singleton_method(tally, "count_words", count_words, 1);
  /* The kind of file system that it was compiled on. */
  rb_define_const(tally, "BUILT_ON", rb_str_new_cstr(BUILT_ON));
}
