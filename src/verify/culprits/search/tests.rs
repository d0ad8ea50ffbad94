use std::cell::Cell;

use proptest::prelude::*;

use super::*;

/// A project whose packages are `p00`, `p01` and so on.
#[derive(Default)]
struct Model {
    /// Each set breaks a test of its own when all of it moves.
    breaking: Vec<Subset>,
    /// Each set fails to install when only a part of it moves.
    bound: Vec<Subset>,
    /// The first of each pair moves the second too.
    brings: Vec<(usize, usize)>,
    /// These fail to install.
    uninstallable: Subset,
    width: usize,
    hints: Hints,
    trials: Cell<usize>,
}

#[derive(Default, Clone, Copy)]
enum Hints {
    #[default]
    None,
    True,
    Always(bool),
}

fn set(numbers: impl IntoIterator<Item = usize>) -> Subset {
    numbers.into_iter().map(|number| format!("p{number:02}")).collect()
}

impl Model {
    fn outcome(&self, subset: &Subset) -> Outcome {
        let brought = self.brings.iter().filter(|(one, _)| set([*one]).is_subset(subset));
        let moved = subset | &set(brought.map(|(_, other)| *other));
        let is_parted = |bound: &Subset| !bound.is_subset(&moved) && !bound.is_disjoint(&moved);
        let broken = self.breaking.iter().filter(|set| set.is_subset(&moved));
        let broken: BTreeSet<String> = broken.map(|set| format!("{set:?}")).collect();
        let effect = if self.bound.iter().any(is_parted) || !self.uninstallable.is_disjoint(&moved) {
            Effect::Breaks(Symptoms::DoesNotInstall)
        } else if broken.is_empty() {
            Effect::Holds
        } else {
            Effect::Breaks(Symptoms::Checks { lost: [("test".to_owned(), broken)].into(), hangs: false })
        };
        Outcome { effect, moved }
    }

    /// The culprit sets, and the packages held back.
    fn search(&self, count: usize) -> (Vec<(Subset, CulpritKind)>, Subset) {
        let all = set(0..count);
        let Effect::Breaks(whole) = self.outcome(&all).effect else { panic!("the group must break") };
        let mut search = Search::new(self, all.clone(), whole, true);
        futures::executor::block_on(search.run()).unwrap();
        let safe = search.safe.clone().unwrap_or_default();
        assert_eq!((self.outcome(&safe).effect, &all - &safe), (Effect::Holds, search.held()));
        let mut culprits: Vec<_> =
            search.culprits().into_iter().map(|one| (Subset::from_iter(one.packages), one.kind)).collect();
        culprits.sort_by(|a, b| a.0.cmp(&b.0));
        (culprits, search.held())
    }
}

impl Oracle for Model {
    type Stop = String;

    async fn hint(&self, subset: &Subset) -> Result<Option<bool>, String> {
        Ok(match self.hints {
            Hints::None => None,
            Hints::True => Some(self.outcome(subset).effect != Effect::Holds),
            Hints::Always(answer) => Some(answer),
        })
    }

    fn width(&self) -> usize {
        self.width.max(1)
    }

    async fn try_out(&self, subsets: &[Subset]) -> Result<Vec<Outcome>, String> {
        self.trials.set(self.trials.get() + subsets.len());
        (self.trials.get() < 200)
            .then(|| subsets.iter().map(|subset| self.outcome(subset)).collect())
            .ok_or("endless".into())
    }

    async fn prove(&self, subset: &Subset, others: &[Subset]) -> Result<Vec<Outcome>, String> {
        self.try_out(&[others, std::slice::from_ref(subset)].concat()).await
    }
}

#[test]
fn one_culprit_among_sixteen_takes_nine_trials_at_most() {
    for (culprit, width) in (0..16).flat_map(|culprit| [(culprit, 1), (culprit, 4)]) {
        for model in [
            Model { breaking: vec![set([culprit])], width, ..Model::default() },
            Model { uninstallable: set([culprit]), width, ..Model::default() },
        ] {
            assert_eq!(model.search(16), (vec![(set([culprit]), CulpritKind::Alone)], set([culprit])));
            assert!(model.trials.get() <= 9, "{}", model.trials.get());
        }
    }
}

#[test]
fn the_package_that_several_conflicts_share_is_the_one_held() {
    let model = Model { breaking: vec![set([0, 3]), set([0, 5])], ..Model::default() };
    assert_eq!(model.search(6).1, set([0]));
}

#[test]
fn a_group_that_no_upgrade_breaks_has_no_culprit() {
    let model = Model::default();
    let mut search = Search::new(&model, set(0..8), Symptoms::DoesNotInstall, false);
    futures::executor::block_on(search.run()).unwrap();
    assert_eq!((search.culprits(), search.safe, model.trials.get()), (vec![], None, 3));
}

proptest! {
    #![proptest_config(crate::text::seeded(300))]

    #[test]
    fn finds_each_kind_of_culprit(order in Just(Vec::from_iter(0..12)).prop_shuffle(), width in 1..5usize) {
        use CulpritKind::*;
        let [a, b, c, d] = order[..4] else { unreachable!() };
        let search = |model: Model| Model { width, ..model }.search(12);
        let sorted = |mut sets: Vec<(Subset, CulpritKind)>| { sets.sort_by(|x, y| x.0.cmp(&y.0)); sets };

        let (culprits, held) = search(Model { breaking: vec![set([a, b])], ..Model::default() });
        prop_assert_eq!((culprits, held.len()), (vec![(set([a, b]), OnlyTogether)], 1));

        let two = search(Model { breaking: vec![set([a]), set([b])], ..Model::default() });
        prop_assert_eq!(two, (sorted(vec![(set([a]), Alone), (set([b]), Alone)]), set([a, b])));

        let inseparable = search(Model { breaking: vec![set([a])], bound: vec![set([a, b])], ..Model::default() });
        prop_assert_eq!(inseparable, (vec![(set([a, b]), Inseparable)], set([a, b])));

        let bystanders = search(Model { breaking: vec![set([a])], bound: vec![set([b, c, d])], ..Model::default() });
        prop_assert_eq!(bystanders, (vec![(set([a]), Alone)], set([a])));

        let masked = search(Model { uninstallable: set([a]), bound: vec![set([b, c])], ..Model::default() });
        prop_assert_eq!(masked, (vec![(set([a]), Alone)], set([a])));

        let brought = search(Model { breaking: vec![set([a])], brings: vec![(b, a)], ..Model::default() });
        prop_assert_eq!(brought, (vec![(set([a]), Alone)], set([a, b])));

        let bringing = search(Model { breaking: vec![set([a])], brings: vec![(a, b)], ..Model::default() });
        prop_assert_eq!(bringing, (vec![(set([a]), Alone)], set([a])));

        let shared = search(Model { breaking: vec![set([a])], brings: vec![(a, b), (b, a)], ..Model::default() });
        prop_assert_eq!(shared, (vec![(set([a, b]), Inseparable)], set([a, b])));
    }
}

#[test]
fn true_hints_leave_two_trials_and_no_hint_changes_who_is_blamed() {
    for culprit in 0..20 {
        let model =
            Model { breaking: vec![set([culprit])], hints: Hints::True, width: 4, ..Model::default() };
        assert_eq!((model.search(20).1, model.trials.get()), (set([culprit]), 2));
    }
    let two = Model { breaking: vec![set([3]), set([12])], hints: Hints::True, width: 4, ..Model::default() };
    assert_eq!((two.search(20).1, two.trials.get()), (set([3, 12]), 4));
    for breaking in [vec![set([7])], vec![set([2, 15])], vec![set([0]), set([19])]] {
        let blamed =
            |hints| Model { breaking: breaking.clone(), hints, width: 4, ..Model::default() }.search(20).0;
        for hints in [Hints::True, Hints::Always(true), Hints::Always(false)] {
            assert_eq!(blamed(hints), blamed(Hints::None));
        }
    }
}
