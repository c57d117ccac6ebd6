//! Times the kernels against Flang's runtime and two Fortran compilers, and times code generation.
//!
//! `cargo bench -- [--write] [FILTER...]` prints Markdown. It keeps the rows that have every filter,
//! such as `MAXVAL`, `million` or `compile`. `--write` runs everything for longer, and replaces the
//! figures and the chart under `docs/`.

mod arrays;
mod cases;
mod chart;
mod clock;
mod compile;
mod contenders;
mod report;

use std::{env, fs, path::Path};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const MARKS: [&str; 2] = ["<!-- figures -->\n", "<!-- end of figures -->"];

fn main() -> Outcome {
    let (options, filters): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|word| word.starts_with("--"));
    let has = |option: &str| options.iter().any(|given| given == option);
    if has(compile::FIRST_USE) {
        return compile::print_first_use();
    }
    if !has("--bench") {
        // `cargo test --all-targets` starts benchmarks too, unoptimised.
        return Ok(());
    }
    let write = has("--write");
    let wanted = |row: &str| write || filters.iter().all(|filter| row.contains(filter));
    let runtime = fortlift::host::FlangRuntime::discover()?;
    let rows = contenders::race(&runtime, &wanted, if write { 15 } else { 5 })?;
    let mut goals = report::run_time_goals(&rows);
    if wanted("compile") {
        goals.extend(compile::goals(&runtime)?);
    }
    let figures = report::markdown(&goals, &rows)?;
    print!("{figures}");
    if write {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
        let page = fs::read_to_string(docs.join("performance.md"))?;
        let (before, rest) = page.split_once(MARKS[0]).ok_or("performance.md has no figures")?;
        let (_, after) = rest.split_once(MARKS[1]).ok_or("the figures have no end")?;
        fs::write(
            docs.join("performance.md"),
            [before, MARKS[0], &figures, MARKS[1], after].concat(),
        )?;
        fs::write(docs.join("performance.svg"), chart::svg(&rows)?)?;
    }
    Ok(())
}
