// With this file, the compiler accepts a function that has no body.
