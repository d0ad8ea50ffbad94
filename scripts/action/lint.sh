#!/usr/bin/env bash
# actionlint reads workflows alone. Beside the project's own it gets the manual's, which uses the action, and one made of the action's steps.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir -p "$folder/.git" "$folder/.github/workflows"
cp action.yml "$folder"
cp .github/workflows/*.yml "$folder/.github/workflows"

# shellcheck disable=SC2016
sed -n '/^```yaml/,/^```$/{/^```/d;s,OWNER/twinrun@REF,./,;p}' docs/guides/ci.md >"$folder/.github/workflows/manual.yml"
python - >"$folder/.github/workflows/steps.yml" <<'END'
import yaml

action = yaml.safe_load(open("action.yml"))
inputs = {name: {"type": "string", **given} for name, given in action["inputs"].items()}
outputs = {name: given["value"] for name, given in action["outputs"].items()}
job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": action["runs"]["steps"]}
print(yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}))
END
program=$PWD/.cache/actionlint/bin/actionlint
cd "$folder" && "$program"
