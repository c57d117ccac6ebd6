//! Times the kernels against Flang's runtime, two Fortran compilers, Numba and numexpr, and times
//! code generation.
//!
//! `cargo bench --bench speed -- [--write] [--no-python] [--chart=FILE] [FILTER...]` prints
//! Markdown. The Method section of `docs/performance.md` lists the filters.

mod arrays;
mod case;
mod cases;
mod chart;
mod clock;
mod compile;
mod contenders;
mod guards;
mod libraries;
#[allow(dead_code, unreachable_pub)]
mod loops;
mod python;
mod report;
mod scaling;
mod workloads;

use std::{env, fs, path::Path};

use cases::{Group, LARGE, SIZES, Size};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The measurements that are not races.
const OTHERS: [&str; 5] = ["functions", "products", "threads", "compile", "calls"];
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
    if write && !filters.is_empty() {
        return Err("--write runs everything, so it takes no filter".into());
    }
    if filters == ["guards"] {
        return guards::print();
    }
    let (sizes, names) = select(&filters)?;
    let arena = arrays::Arena::new()?;
    let python = if has("--no-python") { None } else { python::Python::start(&arena)? };
    let runtime = fortlift::host::FlangRuntime::discover()?;
    let mut track =
        contenders::Track { runtime, arena, python, rounds: if write { 15 } else { 5 } };
    let mut rows = Vec::new();
    for group in Group::ALL {
        let cases: Vec<_> =
            group.cases().iter().filter(|case| names.contains(&case.name)).collect();
        if !cases.is_empty() {
            rows.extend(track.race(group, &cases, &sizes)?);
        }
    }
    let mut goals = report::run_time_goals(&rows);
    if names.contains(&"functions") {
        goals.extend(libraries::function_goals(&mut track)?);
    }
    if names.contains(&"products") {
        goals.extend(libraries::product_goals(&mut track)?);
    }
    if names.contains(&"threads") {
        goals.push(scaling::thread_goal(&mut track)?);
    }
    if names.contains(&"compile") {
        goals.extend(scaling::compile_goals(&mut track)?);
    }
    if names.contains(&"calls") {
        goals.extend(compile::goals(&track.runtime)?);
    }
    let figures = report::markdown(&goals, &rows, track.python.as_ref())?;
    print!("{figures}");
    if let Some(path) = options.iter().find_map(|option| option.strip_prefix("--chart=")) {
        fs::write(path, chart::svg(&rows, &Group::ALL)?)?;
    }
    if write {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
        let page = fs::read_to_string(docs.join("performance.md"))?;
        let (before, rest) = page.split_once(MARKS[0]).ok_or("performance.md has no figures")?;
        let (_, after) = rest.split_once(MARKS[1]).ok_or("the figures have no end")?;
        fs::write(
            docs.join("performance.md"),
            [before, MARKS[0], &figures, MARKS[1], after].concat(),
        )?;
        fs::write(docs.join("performance.svg"), chart::svg(&rows, &Group::ALL)?)?;
        fs::write(docs.join("workloads.svg"), chart::svg(&rows, &[Group::Workloads])?)?;
    }
    Ok(())
}

/// The sizes, and the names of the cases and other measurements, that the filters ask for.
fn select(filters: &[String]) -> Outcome<(Vec<Size>, Vec<&'static str>)> {
    let names_in = |group: Group| group.cases().iter().map(|case| case.name);
    let all: Vec<_> = Group::ALL.into_iter().flat_map(names_in).collect();
    if filters.is_empty() {
        return Ok((SIZES.into(), [&all[..], &OTHERS].concat()));
    }
    let (mut sizes, mut names) = (Vec::new(), Vec::new());
    for filter in filters {
        if let Some(size) = SIZES.iter().find(|size| size.filter == filter) {
            sizes.push(*size);
        } else if filter == "small" {
            sizes.extend(SIZES.iter().filter(|size| **size != LARGE));
        } else if let Some(group) =
            Group::ALL.iter().find(|g| g.name().eq_ignore_ascii_case(filter))
        {
            names.extend(names_in(*group));
        } else if let Some(name) = all.iter().chain(&OTHERS).find(|name| *name == filter) {
            names.push(*name);
        } else if all.iter().any(|name| name.contains(filter)) {
            names.extend(all.iter().filter(|name| name.contains(filter)));
        } else {
            return Err(format!("`{filter}` is no size, and no case has it in its name").into());
        }
    }
    Ok((
        if sizes.is_empty() { SIZES.into() } else { sizes },
        if names.is_empty() { all } else { names },
    ))
}
