//! Tables of handles, against a model.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use rocclr::handles::{Id, Table};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn a_table_behaves_as_a_map_that_never_reuses_a_key(steps in prop::collection::vec(any::<Option<usize>>(), 0..200)) {
        let table = Table::new();
        let mut model = HashMap::new();
        let mut issued = Vec::new();
        for (value, step) in steps.into_iter().enumerate() {
            match step {
                Some(pick) if !issued.is_empty() => {
                    let id = issued[pick % issued.len()];
                    prop_assert_eq!(table.remove(id), model.remove(&id));
                }
                _ => {
                    let id = table.insert(value).unwrap();
                    prop_assert!(!issued.contains(&id));
                    issued.push(id);
                    model.insert(id, value);
                }
            }
        }
        for id in issued {
            prop_assert_eq!(table.lock(id).map(|value| *value), model.get(&id).copied());
        }
        let forged = Id { index: u32::MAX, generation: 0 };
        prop_assert!(table.lock(forged).is_none());
    }
}
