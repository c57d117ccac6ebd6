//! The goals, and the figures as Markdown.

use std::{fmt::Write, fs};

use crate::Outcome;
use crate::cases::{Group, SIZES};
use crate::clock::show;
use crate::contenders::{KERNEL, NAMES, NARROW, Row};
use crate::python::{NUMBA, NUMEXPR, Python};

pub struct Goal {
    measure: String,
    goal: String,
    measured: String,
    met: bool,
}

impl Goal {
    pub fn at_most(
        measure: &str,
        (value, limit): (f64, f64),
        show: impl Fn(f64) -> String,
    ) -> Self {
        let goal = format!("≤ {}", show(limit));
        Self { measure: measure.into(), goal, measured: show(value), met: value <= limit }
    }

    pub fn at_least(
        measure: &str,
        (value, limit): (f64, f64),
        show: impl Fn(f64) -> String,
    ) -> Self {
        let goal = format!("≥ {}", show(limit));
        Self { measure: measure.into(), goal, measured: show(value), met: value >= limit }
    }

    pub fn noting(self, note: String) -> Self {
        Self { measured: format!("{} ({note})", self.measured), ..self }
    }
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.*}×", usize::from(ratio < 30.0) + usize::from(ratio < 3.0))
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn geometric_mean(rows: &[&Row], ratio: impl Fn(&Row) -> f64) -> f64 {
    (rows.iter().map(|row| ratio(row).ln()).sum::<f64>() / rows.len() as f64).exp()
}

fn plain_share(row: &Row) -> f64 {
    row.plain.map_or(f64::INFINITY, |plain| plain / row.times[KERNEL])
}

fn rows_share(row: &Row) -> f64 {
    row.in_rows.map_or(f64::INFINITY, |time| row.times[KERNEL] / time)
}

/// The goals for the mean of a ratio and for its least value, if there are any rows.
fn mean_and_worst(
    measure: &str,
    rows: &[&Row],
    ratio: impl Fn(&Row) -> f64,
    [mean, least]: [f64; 2],
    show: fn(f64) -> String,
) -> Option<[Goal; 2]> {
    let worst = rows.iter().min_by(|a, b| ratio(a).total_cmp(&ratio(b)))?;
    let below = rows.iter().filter(|row| ratio(row) < least).count();
    let which =
        format!("{}, {} elements; {below} below the goal", worst.case.name, worst.size.name);
    let measure = format!("{measure}: geometric mean of {}", rows.len());
    Some([
        Goal::at_least(&measure, (geometric_mean(rows, &ratio), mean), show),
        Goal::at_least("The worst of them", (ratio(worst), least), show).noting(which),
    ])
}

/// Those that these rows bear on.
pub fn run_time_goals(rows: &[Row]) -> Vec<Goal> {
    let mut goals = Vec::new();
    for (group, goal) in
        [(Group::Expressions, 1.1), (Group::Reductions, 1.4), (Group::Workloads, 1.2)]
    {
        let rows: Vec<_> = rows.iter().filter(|row| row.group == group).collect();
        let measure = format!("{}, against the fastest rival in each case", group.name());
        if let Some([mean, worst]) =
            mean_and_worst(&measure, &rows, |row| row.speed(KERNEL), [goal, 0.7], times)
        {
            let narrow = times(geometric_mean(&rows, |row| row.speed(NARROW)));
            goals.extend([mean.noting(format!("128-bit only: {narrow}")), worst]);
        }
    }
    let matrices = Vec::from_iter(rows.iter().filter(|row| row.in_rows.is_some()));
    let measure = "Workloads on row-major data, against column-major";
    goals.extend(
        mean_and_worst(measure, &matrices, rows_share, [0.8; 2], times).into_iter().flatten(),
    );
    let rows: Vec<_> = rows.iter().filter(|row| row.plain.is_some()).collect();
    let measure = "8 million contiguous elements, against a plain copy or read of the same bytes";
    goals.extend(
        mean_and_worst(measure, &rows, plain_share, [0.9; 2], percent).into_iter().flatten(),
    );
    goals
}

fn hardware() -> String {
    let information = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut pairs = information.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.trim() == name).map_or("unknown", |(_, value)| value.trim())
    };
    let has = |flag: &str| field("flags").split(' ').any(|present| present == flag);
    let vectors =
        [("avx512f", "AVX-512"), ("avx2", "AVX2")].into_iter().find(|(flag, _)| has(flag));
    format!(
        "{} (family {}, model {}, {}{})",
        field("model name"),
        field("cpu family"),
        field("model"),
        vectors.map_or("128-bit vectors", |(_, name)| name),
        if has("hypervisor") { ", in a virtual machine" } else { "" },
    )
}

pub fn markdown(goals: &[Goal], rows: &[Row], python: Option<&Python>) -> Outcome<String> {
    let [numba, numexpr] = [(NUMBA, "Numba"), (NUMEXPR, "numexpr")].map(|(package, name)| {
        match python.and_then(|python| python.versions.get(package)) {
            Some(version) => format!("with {name} {version}"),
            None => format!("without {name} (not installed, or skipped)"),
        }
    });
    let mut text = format!("Measured on {},\n{numba} and {numexpr}.\n\n", hardware());
    writeln!(text, "| Measure | Goal | Measured | Met |\n|---|---|---|---|")?;
    for Goal { measure, goal, measured, met } in goals {
        let met = if *met { "yes" } else { "**no**" };
        writeln!(text, "| {measure} | {goal} | {measured} | {met} |")?;
    }
    for (group, size) in Group::ALL.into_iter().flat_map(|group| SIZES.map(|size| (group, size))) {
        let rows: Vec<_> =
            rows.iter().filter(|row| row.group == group && row.size == size).collect();
        if !rows.is_empty() {
            let (title, table) =
                (format!("{}, {} elements", group.name(), size.name), table(&rows));
            writeln!(text, "\n<details><summary>{title}</summary>\n\n{table}\n</details>")?;
        }
    }
    Ok(text)
}

/// Leaves out the columns that would be empty.
fn table(rows: &[&Row]) -> String {
    let mut lines = vec!["| Case |".to_owned(), "|---|".to_owned()];
    lines.extend(rows.iter().map(|row| format!("| {} |", row.case.name)));
    let mut column = |name: &str, value: &dyn Fn(&Row) -> f64, show: fn(f64) -> String| {
        if rows.iter().any(|row| value(row).is_finite()) {
            lines[0] += &format!(" {name} |");
            lines[1] += "--:|";
            for (line, value) in lines[2..].iter_mut().zip(rows.iter().map(|row| value(row))) {
                *line +=
                    &format!(" {} |", if value.is_finite() { show(value) } else { "–".into() });
            }
        }
    };
    for (contender, name) in NAMES.iter().enumerate() {
        column(name, &|row| row.times[contender], show);
    }
    column("Speed", &|row| row.speed(KERNEL), times);
    column("In rows", &rows_share, times);
    column("Of plain", &plain_share, percent);
    lines.join("\n") + "\n"
}
