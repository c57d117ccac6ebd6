//! What became of each loop, for `--emit remarks`.

use std::fmt;

use cranelift_codegen::ir::SourceLoc;

use super::scalar::{Body, flow::Loop};

/// Why a loop stays scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    InnerLoop,
    Exit,
    Count,
    Short,
    Call,
    Maths,
    Operation,
    Volatile,
    Branches,
    Carried,
    Rounding,
    Extremum,
    Scatter,
    Dependence,
    Overlaps,
    Strides,
    Idle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Unrolled(i64),
    /// With so many loops around it, and whether overlaps or strides are tested at run time.
    Vectorised {
        around: usize,
        is_tested: bool,
    },
    /// With the loop inside it.
    Joined,
    Scalar(Obstacle),
}

#[derive(Default)]
pub struct Remarks(pub Vec<(SourceLoc, Verdict)>);

impl Remarks {
    pub fn add(&mut self, body: &Body, own: &Loop, verdict: Verdict) {
        let repeats = own.latches.iter().map(|latch| body.func.srcloc(body.terminator(*latch)));
        self.0.extend(repeats.take(1).map(|at| (at, verdict)));
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unrolled(count) => write!(f, "unrolled: it has {count} passes"),
            Self::Joined => write!(f, "vectorised, with the loop inside it"),
            Self::Scalar(obstacle) => write!(f, "not vectorised: {}", obstacle.explain()),
            Self::Vectorised { around, is_tested } => {
                let nest =
                    if around > 0 { format!(", as a nest of {}", around + 1) } else { "".into() };
                let test = if is_tested { ", if a test of its addresses passes" } else { "" };
                write!(f, "vectorised{nest}{test}")
            }
        }
    }
}

impl Obstacle {
    fn explain(self) -> &'static str {
        match self {
            Self::InnerLoop => "it holds another loop",
            Self::Exit => "it can end early, by a branch or by a failed check",
            Self::Count => "its number of passes is not known when it starts",
            Self::Short => "it has too few passes",
            Self::Call => "it calls a procedure that was not inlined",
            Self::Maths => "it calls a mathematical function, which needs -ffast-math",
            Self::Operation => "it has an operation or a type that vectors lack",
            Self::Volatile => "it touches a VOLATILE or ASYNCHRONOUS variable",
            Self::Branches => "it has too many branches",
            Self::Carried => "a variable carries a value from one pass to the next",
            Self::Rounding => {
                "its real sum or product would round otherwise, which needs --reassociate"
            }
            Self::Extremum => {
                "its real maximum or minimum depends on the order, and it updates what it reads"
            }
            Self::Scatter => "it stores to addresses that do not move by a fixed stride",
            Self::Dependence => "a pass may touch what an earlier one stored",
            Self::Overlaps => "too many of its arrays may overlap",
            Self::Strides => "its elements are too far apart in memory for vectors to gain",
            Self::Idle => "it has no work on arrays",
        }
    }
}
