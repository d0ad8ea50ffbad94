// A `bwrap` that passes each call on to the real one, with other capabilities for a sandbox's root.
import { execFileSync } from "node:child_process";
import { delimiter, join } from "node:path";
import { scratch } from "./processes.js";

/**
 * Gives a `PATH` that has it first. It follows each `--cap-add` with `option` and the C expression `capability`.
 * It is no script, since the helper starts it by a descriptor that closes on the way.
 */
function pathWith(option, capability) {
  const [folder, real] = [scratch(), execFileSync("sh", ["-c", "command -v bwrap"], { encoding: "utf8" }).trim()];
  const source = `#include <string.h>
    #include <unistd.h>
    int main(int count, char **given) {
      char *words[count * 2 + 1], **next = words;
      for (; *given; given++) {
        int adds = !strcmp(*given, "--cap-add");
        if (adds) *next++ = *given, *next++ = given[1], *next++ = "${option}", *next++ = ${capability}, given++;
        else *next++ = *given;
      }
      *next = 0;
      return execv(${JSON.stringify(real)}, words);
    }`;
  execFileSync("cc", ["-x", "c", "-o", join(folder, "bwrap"), "-"], { input: source });
  return folder + delimiter + process.env.PATH;
}

/** As under Ubuntu's AppArmor profile: bubblewrap itself works, and what it starts can use no capability. */
export const pathWithoutCapabilities = () => pathWith("--cap-drop", "given[1]");

/** As in a Cloudflare container, whose root may name its host. */
export const pathWithHostNaming = () => pathWith("--cap-add", '"CAP_SYS_ADMIN"');
