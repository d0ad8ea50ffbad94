// Takes the README's two screenshots, of real runs on a repository with three open upgrades.
import { readFileSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { ROOT } from "../../scripts/lib/paths.js";
import { startBrowser } from "./browser.js";
import { startGitHub } from "./github.js";
import { startStack } from "./stack.js";

function filesOf(sample) {
  const folder = join(ROOT, "samples", sample);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile() && entry.name.endsWith(".js"));
  return Object.fromEntries(files.map(({ parentPath, name }) => [relative(folder, join(parentPath, name)), readFileSync(join(parentPath, name))]));
}

const NOW = { zod: "3.23.8", ms: "2.1.2", "left-pad": "1.2.0" };
const NEXT = { zod: "4.1.12", ms: "2.1.3", "left-pad": "1.3.0" };
const manifest = (dependencies) => ({ "package.json": { name: "signup", type: "module", scripts: { test: "node --test" }, dependencies } });

const github = await startGitHub();
const [stack, browser] = await Promise.all([startStack({ settings: { ...github.site, ...github.credentials } }), startBrowser()]);
try {
  github.worker = stack.url;
  const repository = github.create({ ...filesOf("npm-zod-breaks"), ...filesOf("npm-ms-clean"), ...manifest(NOW) });
  repository.name = "example/signup";
  const checks = [];
  for (const [name, version] of Object.entries(NEXT)) {
    const { sha } = await github.open(repository, manifest({ ...NOW, [name]: version }), { title: `Bump ${name} from ${NOW[name]} to ${version}` });
    checks.push(await github.concluded(repository, sha));
  }
  const page = await browser.newPage({ viewport: { width: 870, height: 670 } });
  for (const [name, url] of Object.entries({ run: checks[0].details_url, repository: `${stack.url}/repos/${repository.name}` })) {
    await page.goto(url);
    // Only whole sections.
    await page.evaluate(() => [...document.querySelectorAll("main > *")].filter((part) => part.getBoundingClientRect().bottom > innerHeight).forEach((part) => part.remove()));
    await page.screenshot({ path: join(ROOT, "docs/images", `${name}.png`) });
  }
} finally {
  await Promise.all([stack.stop(), browser.close()]);
  github.stop();
}
