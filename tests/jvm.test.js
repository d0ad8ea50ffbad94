// Gradle, and Maven's parents, BOMs and plugins, with the real tools.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../scripts/lib/paths.js";
import { flagsFor, levels } from "./support/groups.js";
import { NO_EXTRAS, project, slow, step, verify } from "./support/processes.js";

const LANG = "org.apache.commons:commons-lang3";
const IS_NEW = `!org.apache.commons.lang3.StringUtils.class.getPackage().getImplementationVersion().equals("3.14.0")`;
const junit4 = (tests) => `import org.junit.*;\npublic class ATest { ${tests} }`;
const moves = ({ upgrades }) => Object.fromEntries(upgrades.map(({ name, from, to }) => [name, `${from} ${to}`]));
const only = (run, rest) => ({ ".github/twinrun.yml": { checks: [{ name: "test", run }], ...rest } });

const coordinates = (name) => name.replace(/(.*):(.*)/, "<groupId>$1</groupId><artifactId>$2</artifactId>");
const JACKSON = "com.fasterxml.jackson:jackson-bom";
const ANNOTATIONS = "com.fasterxml.jackson.core:jackson-annotations";
const USES_JACKSON = `@Test public void a() { new com.fasterxml.jackson.core.JsonFactory(); }`;

test("Maven: a BOM counts only through a package that it moved, and a plugin only if it runs", slow, async () => {
  const [slf4j, surefire, source] = ["org.slf4j:slf4j-bom", "org.apache.maven.plugins:maven-surefire-plugin", "org.apache.maven.plugins:maven-source-plugin"];
  const enforcer = "org.apache.maven.plugins:maven-enforcer-plugin";
  const plugin = (name, version, goal, rest = "") => `<plugin>${coordinates(name)}<version>${version}</version><executions><execution><goals><goal>${goal}</goal></goals></execution></executions>${rest}</plugin>`;
  const imported = (name, version) => `<dependency>${coordinates(name)}<version>${version}</version><type>pom</type><scope>import</scope></dependency>`;
  const pom = readFileSync(join(ROOT, "samples/maven-lang-clean/pom.xml"), "utf8")
    .replace(
      "<dependencies>",
      `<dependencyManagement><dependencies>${imported(JACKSON, "2.20.0")}${imported(slf4j, "2.0.16")}</dependencies></dependencyManagement>
       $&${[ANNOTATIONS, "com.fasterxml.jackson.core:jackson-core", "org.slf4j:slf4j-api"].map((name) => `<dependency>${coordinates(name)}</dependency>`).join("")}`,
    )
    .replace("<plugins>", `$&${plugin(source, "3.3.0", "jar")}${plugin(enforcer, "3.4.1", "enforce", "<configuration><skip>true</skip></configuration>")}`);
  // This release of Jackson's BOM moves its core, and leaves its annotations at 2.20.
  const tests = `@Test public void a() { com.fasterxml.jackson.annotation.Nulls.values(); org.slf4j.MarkerFactory.getMarker("a"); }`;
  const folder = project({ "pom.xml": pom, "src/test/java/ATest.java": junit4(tests), ...only("mvn -B test") });
  const receipt = await verify("verified", folder, flagsFor(`${JACKSON}@2.20.1`, `${slf4j}@2.0.17`, `${surefire}@3.5.3`, `${source}@3.3.1`, `${enforcer}@3.5.0`));
  assert.deepEqual(levels(receipt), { [JACKSON]: "unused", [slf4j]: "loaded", [surefire]: "tool", [source]: "unused", [enforcer]: "idle" });
  assert.deepEqual([moves(receipt)[JACKSON], moves(receipt)[surefire]], ["2.20.0 2.20.1", "3.5.2 3.5.3"]);
});

test("Maven: a parent is tried through the packages that it moves, under the wrapper", slow, async () => {
  const parent = "org.springframework.boot:spring-boot-starter-parent";
  const dependencies = ["com.fasterxml.jackson.core:jackson-core", "junit:junit"].map((name) => `<dependency>${coordinates(name)}</dependency>`);
  const folder = project({
    "pom.xml": `<project><modelVersion>4.0.0</modelVersion><parent>${coordinates(parent)}<version>3.4.0</version></parent>
      <artifactId>a</artifactId><dependencies>${dependencies.join("")}</dependencies></project>`,
    "mvnw": `#!/bin/sh\nWRAPPED=1 exec mvn "$@"\n`,
    ".mvn/wrapper/maven-wrapper.properties": "",
    "src/test/java/ATest.java": junit4(`@Test public void wrapped() { Assert.assertNotNull(System.getenv("WRAPPED")); }
      @Test public void breaks() { Assert.assertEquals("2.18.1", new com.fasterxml.jackson.core.JsonFactory().version().toString()); }`),
  });
  const receipt = await verify("regression", folder, `${parent}@3.4.1`, NO_EXTRAS);
  assert.deepEqual([moves(receipt)[parent], receipt.tests.broken, receipt.tests.passing_on_both], ["3.4.0 3.4.1", ["ATest::breaks"], 1]);
});

test("Maven: a plugin's release that needs a newer Maven than the image's gets one", slow, async () => {
  const receipt = await verify("verified", join(ROOT, "samples/maven-lang-clean"), "org.apache.maven.plugins:maven-surefire-plugin@3.7.0", NO_EXTRAS);
  assert.equal(receipt.tests.passing_on_both, 1);
});

/** A build in Groovy with JUnit 4. */
const groovy = (script, tests, files) => project({
  "settings.gradle": "",
  "build.gradle": `plugins { id 'java' }\nrepositories { mavenCentral() }\ndependencies { testImplementation 'junit:junit:4.13.2' }\n${script}\n`,
  "src/test/java/ATest.java": junit4(tests),
  ...files,
});

test("Gradle: a version that the build overrules is no upgrade", async () => {
  const script = `dependencies { implementation '${LANG}:3.14.0' }\nconfigurations.all { resolutionStrategy.eachDependency { if (requested.name == 'commons-lang3') useVersion('3.14.0') } }`;
  const folder = groovy(script, `@Test public void a() { Assert.assertFalse(${IS_NEW}); }`, only("gradle test"));
  assert.match((await verify("unverified", folder, `${LANG}@3.17.0`, NO_EXTRAS)).reason, /was 3\.14\.0 for them/);
});

test("Gradle: a plugin with tasks of its own counts only if it works on those that run", slow, async () => {
  const [shadow, boot, management] = ["com.gradleup.shadow", "org.springframework.boot", "io.spring.dependency-management"];
  const folder = groovy("", "@Test public void a() {}", {
    "build.gradle": `plugins { id 'java'\nid '${shadow}' version '8.3.5'\nid '${boot}' version '3.4.0'\nid '${management}' version '1.1.6' }
      repositories { mavenCentral() }\ndependencies { testImplementation 'junit:junit' }\n`,
    ...only("gradle test"),
  });
  const receipt = await verify("verified", folder, flagsFor(`${shadow}@8.3.6`, `${boot}@3.4.1`, `${management}@1.1.7`), NO_EXTRAS);
  assert.deepEqual([shadow, boot, management].map((id) => levels(receipt)[`${id}:${id}.gradle.plugin`]), ["idle", "tool", "tool"]);
});

test("Gradle: projects in Kotlin with a catalog, a platform, a lockfile and a wrapper that fails", slow, async () => {
  const script = (dependencies) => `plugins { \`java-library\` }\nrepositories { mavenCentral() }\ndependencies { ${dependencies} }\n`;
  const folder = project({
    gradlew: "#!/bin/sh\nexit 1\n",
    "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=gradle-8.11.1-bin.zip\n",
    "gradle.properties": "org.gradle.caching=true\norg.gradle.configuration-cache=true\n",
    "gradle/libs.versions.toml": `[versions]\nlang = "3.14.0"\n[libraries]\nlang = { module = "${LANG}", version.ref = "lang" }\njackson = "${JACKSON}:2.20.0"\n`,
    "settings.gradle.kts": `include("core", "app")\n`,
    "core/build.gradle.kts": script(`api(platform(libs.jackson)); api("com.fasterxml.jackson.core:jackson-core")`),
    "app/build.gradle.kts": `${script(`implementation(project(":core")); implementation(libs.lang); testImplementation("junit:junit:4.13.2")`)}
      configurations.compileClasspath { resolutionStrategy.activateDependencyLocking() }\n`,
    "app/gradle.lockfile": [`${LANG}:3.14.0`, `${JACKSON}:2.20.0`, "com.fasterxml.jackson.core:jackson-core:2.20.0"].map((one) => `${one}=compileClasspath\n`).join(""),
    "app/src/test/java/ATest.java": junit4(USES_JACKSON),
  });
  const receipt = await verify("verified", folder, flagsFor(`${JACKSON}@2.20.1`, `${LANG}@3.17.0`));
  assert.deepEqual(moves(receipt), { [JACKSON]: "2.20.0 2.20.1", [LANG]: "3.14.0 3.17.0" });
  assert.deepEqual(levels(receipt), { [JACKSON]: "loaded", [LANG]: "unused" });
});

test("Gradle: a test that the latest release breaks is named and run again alone, beside an ignored one", slow, async () => {
  const tests = `@Test public void breaks() { Assert.assertFalse(${IS_NEW}); } @Test public void fails() { Assert.fail(); }`;
  const folder = groovy(`dependencies { implementation '${LANG}:3.14.0' }\ntest { failFast = true; reports.junitXml.required = false }`, tests, {
    "src/test/java/BTest.java": `public class BTest { @org.junit.Test public void bystander() { org.junit.Assert.assertNull(System.getenv("TWINRUN_ONLY")); } }`,
    ...only("gradle test", { ignore_tests: ["ATest::fails"] }),
  });
  const receipt = await verify("regression", folder, LANG, NO_EXTRAS);
  assert.deepEqual([step(receipt, "before/test/1").exit, step(receipt, "after/test/1").exit], [0, 1]);
  assert.deepEqual(receipt.tests.broken, ["ATest::breaks"]);
  const alone = receipt.steps.filter(({ side, name }) => side === "before" && name.endsWith(", tests in doubt"));
  assert.deepEqual([...new Set(alone.map(({ exit }) => exit))], [0]);
});

test("Gradle: --outdated finds the culprit, and proves the rest", slow, async () => {
  const codec = "commons-codec:commons-codec";
  const tests = `@Test public void breaks() { Assert.assertFalse(${IS_NEW}); } @Test public void a() { new org.apache.commons.codec.binary.Hex(); }`;
  const folder = groovy(`dependencies { implementation '${LANG}:3.14.0'\nimplementation '${codec}:1.16.1' }`, tests, only("gradle test"));
  const { outdated, culprits } = await verify("regression", folder, ["--outdated"]);
  assert.deepEqual([culprits, Object.fromEntries(outdated.map(({ name, safety }) => [name, safety]))], [[LANG], { [LANG]: "breaks", [codec]: "safe" }]);
});
