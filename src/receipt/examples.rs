//! Made-up receipts, for the tests of the views.

use super::*;
use crate::evidence::audit::{Class, Family, Finding, Rung, Speed, Target, Thresholds, Verdict};
use crate::sandbox::Backend;

const TARGET: &str = "names:tidy";

/// Each rung is its size, and the counts of base and head.
pub fn family(name: &str, rungs: &[(u32, u64, u64)]) -> Family {
    let rungs = rungs.iter().map(|&(size, base, head)| Rung { size, base, head }).collect();
    Family::of(name.into(), TARGET.into(), rungs, Thresholds::default()).unwrap()
}

pub fn audit() -> Receipt {
    let slow = family("names.tidy('_.' * n)", &[(8, 2000, 2500), (64, 5000, 20_000), (512, 30_000, 900_000)]);
    let fast = family("names.tidy('a' * n)", &[(64, 2000, 1000), (512, 16_000, 8000)]);
    let result = Finding {
        class: Class::Result,
        severity: Verdict::Block,
        target: TARGET.into(),
        witness: "names.tidy('É')".into(),
        base: "'é'".into(),
        head: "'É'".into(),
        count: 12,
        test: "import names\n\n\ndef test_tidy():\n    assert names.tidy('É') == 'é'\n".into(),
        family: None,
        explanation: None,
    };
    let cost = Finding {
        class: Class::Cost,
        witness: "names.tidy('_.' * 512)".into(),
        base: "30,000 instructions".into(),
        head: "900,000 instructions".into(),
        family: Some(slow.name.clone()),
        ..result.clone()
    };
    let speed = Some(Speed { inputs: 40, base: 9902, head: 6962, ratio: 0.7031, repeated_ratio: 0.7031 });
    let verdict = Verdict::Block;
    let audit = Audit {
        verdict: Some(verdict),
        seed: 0,
        audited: Audited {
            pypi: None,
            npm: None,
            base: "v1".into(),
            head: "v2".into(),
            targets: vec![TARGET.into()],
        },
        targets: vec![Target {
            name: TARGET.into(),
            verdict,
            inputs: 1200,
            valid: 1100,
            speed,
            doubts: vec![],
        }],
        findings: vec![result, cost],
        families: vec![slow, fast],
        thresholds: Thresholds::default(),
        model: None,
        audit_image: Some(AuditImage {
            image: "image-1".into(),
            content: "0".repeat(32),
            reused: false,
            architecture: "x86_64".into(),
            python: "3.11.7".into(),
            node: None,
            valgrind: "3.19.0".into(),
        }),
    };
    Receipt {
        kind: Kind::Audit,
        status: Status::Finished,
        audit: Some(audit),
        reason: Some("The result of `names:tidy` changed.".into()),
        next: Some("Keep the old behaviour.".into()),
        ..Receipt::start("1".repeat(32), "names".into(), "v1 → v2".into(), Backend::Local, "it was asked for")
    }
}

/// With this text wherever a repository or a sandbox has a say.
pub fn audit_saying(text: &str) -> Receipt {
    let mut receipt = Receipt { reason: Some(format!("`{text}` changed.")), ..audit() };
    (receipt.subject, receipt.notes) = (text.into(), vec![text.into()]);
    let Audit { findings, families, targets, audit_image, .. } = receipt.audit.as_mut().unwrap();
    let AuditImage { architecture, python, valgrind, .. } = audit_image.as_mut().unwrap();
    let mut fields = vec![architecture, python, valgrind];
    for Finding { target, witness, base, head, test, family, explanation, .. } in findings {
        *explanation = Some(text.into());
        fields.extend([target, witness, base, head, test].into_iter().chain(family));
    }
    fields.extend(families.iter_mut().flat_map(|family| [&mut family.name, &mut family.target]));
    for target in targets {
        target.doubts.push(text.into());
        fields.push(&mut target.name);
    }
    fields.into_iter().for_each(|field| *field = text.into());
    receipt
}

/// Culprits, reach and side effects, with this text wherever a repository or a sandbox has a say.
pub fn with_extras_saying(receipt: &mut Receipt, text: &str) {
    let (one, some) = (|| text.to_owned(), || vec![text.to_owned()]);
    let (level, evidence) = (Some(crate::evidence::Level::Unused), crate::evidence::Evidence::Unverified);
    receipt.reach = vec![Reach {
        calls: None,
        name: one(),
        needed: Some(false),
        level,
        tests_calling: None,
        importers: some(),
        folder: one(),
    }];
    receipt.verify.blame = vec![Blame {
        folder: one(),
        culprits: vec![CulpritSet { packages: some(), kind: CulpritKind::Alone }],
        held: some(),
        safe: Some(SafeSubset {
            upgrades: some(),
            evidence,
            reason: one(),
            unexercised: some(),
            command: one(),
        }),
        first_bad: vec![FirstBad { name: one(), last_good: one(), first_bad: one(), untested: some() }],
        dependabot: Some(one()),
        renovate: Some(one()),
        trials: vec![TrialSummary { number: 1, upgrades: some(), result: TrialResult::Breaks }],
        notes: some(),
    }];
    let packages = Some(vec![PackageChange { name: one(), from: some(), to: some() }]);
    receipt.verify.side_effects = vec![SideEffects {
        folder: one(),
        packages,
        new_install_scripts: some(),
        new_hosts: some(),
        new_deprecations: some(),
    }];
}
