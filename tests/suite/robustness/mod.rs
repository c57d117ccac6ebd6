//! No use of the emitter panics, and one that is refused leaves the function as it was.
//!
//! `FORTLIFT_SEEDS=1000..9000` runs other seeds than the usual ones.

mod driver;
mod expressions;
mod interfaces;
mod limits;
mod machines;
mod mended;
mod operands;
mod operations;
mod pool;
mod references;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::support::{Outcome, Suite, seeds};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: random_operations_are_emitted_or_refused, every_method_is_driven);
    limits::register(suite);
    mended::register(suite);
}

fn random_operations_are_emitted_or_refused() -> Outcome {
    let (foreign, mut log, mut faults) =
        (driver::foreign_pool()?, driver::Log::default(), BTreeMap::new());
    for seed in seeds(0..280)? {
        let fault = match catch_unwind(AssertUnwindSafe(|| driver::run(seed, &foreign, &mut log))) {
            Ok(Ok(())) => continue,
            Ok(Err(fault)) => fault.to_string(),
            Err(panic) => panic.downcast_ref().cloned().unwrap_or(String::from("it panicked")),
        };
        // One example of each, whatever numbers it has.
        let kind: String = fault.chars().filter(|it| !it.is_ascii_digit()).take(120).collect();
        let example = format!("seed {seed}, {}, {}: {fault:.600}", log.machine, log.operation);
        faults.entry((log.operation, kind)).or_insert(example);
    }
    let mut faults: Vec<_> = faults.into_values().collect();
    for (name, _) in operations::ALL {
        let [refused, emitted] = log.counts.get(name).copied().unwrap_or_default();
        if refused == 0 || emitted == 0 {
            faults.push(format!("{name} was emitted {emitted} times, and refused {refused}"));
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// A method that is added to the API must be added to the operations too.
fn every_method_is_driven() -> Outcome {
    const TYPES: &[&str] =
        &["Emitter", "Intrinsic", "IoStatement", "Allocation", "Deallocation", "Expression"];
    let source = [
        include_str!("operations.rs"),
        include_str!("references.rs"),
        include_str!("expressions.rs"),
        include_str!("driver.rs"),
    ]
    .concat();
    let methods: BTreeSet<_> = include_str!("../../public-api.txt")
        .lines()
        .filter_map(|line| line.strip_prefix("pub fn fortlift::"))
        .filter(|path| TYPES.iter().any(|ty| path.split(['<', ':']).next() == Some(ty)))
        .filter_map(|path| path.split_once(">::").or(path.split_once("::")))
        .filter_map(|(_, method)| method.split(['<', '(']).next())
        .collect();
    assert!(methods.len() > 100, "the listing has only {methods:?}");
    // Those of traits are driven through operators and conversions.
    let of_traits = "add sub mul div bitand bitor bitxor neg not from clone fmt";
    let missing: Vec<_> = (methods.into_iter())
        .filter(|method| !of_traits.split(' ').any(|it| it == *method))
        .filter(|method| {
            ![".", "Expression::"].iter().any(|it| source.contains(&format!("{it}{method}(")))
        })
        .collect();
    assert_eq!(missing, [""; 0]);
    Ok(())
}
