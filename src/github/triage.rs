//! Which changes need no run, as far as GitHub's list of their files can tell.

use super::api::{ChangedFile, Comparison};
use super::{Client, Credentials, Refusal, Repository, Sha};
use crate::ecosystem;
use crate::plan::names_a_server;
use crate::sandbox::http::Http;
use crate::source::unread::{Manager, Role, only_surroundings};

impl ChangedFile {
    /// Also when GitHub does not show its lines.
    fn may_edit_line(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let is_edited = |line: &str| line.strip_prefix(['+', '-']).is_some_and(&is_wanted);
        self.patch.as_ref().is_none_or(|patch| patch.lines().any(is_edited))
    }

    fn may_move_a_version(&self) -> bool {
        let moves_submodule =
            self.patch.is_some() && self.may_edit_line(|line| line.starts_with("Subproject commit "));
        let is_yaml = self.filename.ends_with(".yml") || self.filename.ends_with(".yaml");
        moves_submodule
            || Manager::of(&self.filename).any(|manager| match manager.is_amid_code() {
                true => self.may_edit_line(|line| manager.may_pin(line)),
                false => {
                    manager.role != Role::Surroundings || (is_yaml && self.may_edit_line(names_a_server))
                }
            })
    }
}

impl Comparison {
    fn reason_to_skip(&self) -> Option<String> {
        if self.may_edit(ecosystem::is_manifest) || self.files.iter().any(ChangedFile::may_move_a_version) {
            return None;
        }
        let surroundings = self.files.iter().filter_map(|file| {
            let manager = Manager::of(&file.filename).find(|manager| manager.role == Role::Surroundings)?;
            Some((file.filename.as_str(), manager.name))
        });
        Some(match surroundings.collect::<Vec<_>>().as_slice() {
            [] => "the change edits no manifest or lockfile".to_owned(),
            files => only_surroundings(files),
        })
    }
}

impl<H: Http, C: Credentials> Client<H, C> {
    /// `None` when the change may hold an upgrade, whether or not Twinrun can read it.
    pub async fn reason_to_skip(
        &self,
        repository: &Repository,
        head: &Sha,
        comparison: &Comparison,
    ) -> Result<Option<String>, Refusal> {
        let Some(reason) = comparison.reason_to_skip() else { return Ok(None) };
        let unshown = comparison.files.iter().filter(|file| file.patch.is_none());
        let unshown: Vec<&str> = unshown.map(|file| file.filename.as_str()).collect();
        let moves_submodule =
            !unshown.is_empty() && self.has_submodule_among(repository, head, &unshown).await?;
        Ok((!moves_submodule).then_some(reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_that_cannot_hold_an_upgrade_is_skipped() {
        for (filename, patch, words) in [
            ("src/a.js", Some("+1"), Some("edits no manifest")),
            ("a.py", Some(" # \"rich==1\"\n+print(\"1\")"), Some("edits no manifest")),
            ("main.tf", Some("-  count = 1\n+  count = 2"), Some("edits no manifest")),
            (
                ".github/workflows/ci.yml",
                Some("+uses: a/b@v5"),
                Some("`.github/workflows/ci.yml` (GitHub Actions)"),
            ),
            ("Dockerfile", Some("+FROM a:2"), Some("`Dockerfile` (container images)")),
            ("compose.yml", Some("+    image: nginx:2"), Some("`compose.yml` (container images)")),
            ("compose.yml", Some("+    image: \"postgres:17-alpine\""), None),
            (".github/workflows/ci.yml", Some("+  mongodb-version: 8"), None),
            ("package.json", Some("+"), None),
            ("app/build.gradle", Some("+"), None),
            ("bun.lockb", None, None),
            (".nvmrc", Some("+22"), None),
            ("a.py", Some("+#   \"rich==2\","), None),
            ("main.tf", Some("+  version = \"2\""), None),
            ("main.tf", None, None),
            ("libs/a", Some("@@ -1 +1 @@\n-Subproject commit 1\n+Subproject commit 2"), None),
        ] {
            let answer = serde_json::json!({
                "merge_base_commit": { "sha": "1".repeat(40) },
                "files": [{ "filename": filename, "patch": patch }],
            });
            let reason = serde_json::from_value::<Comparison>(answer).unwrap().reason_to_skip();
            assert_eq!(reason.is_some(), words.is_some(), "{filename} {patch:?}");
            assert!(reason.unwrap_or_default().contains(words.unwrap_or_default()), "{filename}");
        }
    }
}
