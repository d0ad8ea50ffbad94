import { z } from "zod";

const signup = z.object({
  email: z.string({ required_error: "Enter your email" }).email(),
  plan: z.enum(["free", "team"], { message: "Pick a plan" }).default("free"),
});

/** @param {unknown} form */
export function parseSignup(form) {
  return signup.parse(form);
}

/**
 * What is wrong with the form, as messages to show.
 * @param {unknown} form
 */
export function problemsIn(form) {
  const result = signup.safeParse(form);
  return result.success ? [] : result.error.errors.map(({ message }) => message);
}
