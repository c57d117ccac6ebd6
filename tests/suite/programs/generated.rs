//! Random arithmetic among loops, branches and calls, against `flang -O0`. It is there for the passes
//! that move values between registers and memory, whose cases are too many to write out.

use std::fmt::Write;

use fastrand::Rng;

use super::{Scratch, oracle};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, output, seeds};

const PROCEDURES: usize = 20;

const FUNCTIONS: &str = "
real(10) function small(x, y)
  real(10), value :: x, y
  small = x/3 - y
end function
real(10) function addressed(x)
  real(10), intent(in) :: x
  addressed = x*0.75_10
end function
recursive real(10) function deep(x, n) result(y)
  real(10), value :: x
  integer, value :: n
  y = x
  if (n > 0) y = x/2 + deep(x/5, n - 1)
end function
";

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: random_arithmetic_equals_flangs, a_lengthy_procedure_is_not_optimised);
}

struct Generator {
    random: Rng,
    /// How many REAL(10) variables the procedure uses, and how often in 100 it makes a call.
    variables: usize,
    calls: u32,
    text: String,
}

impl Generator {
    fn variable(&mut self) -> String {
        match self.random.u32(..12) {
            0 => "single".into(),
            1 => "double".into(),
            2 => format!("array({})", self.random.u32(1..=3)),
            _ => format!("x{}", self.random.usize(..self.variables)),
        }
    }

    /// Of kind 10.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.random.u32(..8) {
                0 => format!("{}.{}_10", self.random.u32(..4), self.random.u32(1..99)),
                1 => "real(passes, 10)".into(),
                _ => format!("real({}, 10)", self.variable()),
            };
        }
        let [x, y] = [(); 2].map(|()| {
            let depth = self.random.u32(..depth);
            self.expression(depth)
        });
        if self.random.u32(..100) < self.calls {
            return match self.random.bool() {
                true => format!("deep({x}, 2)"),
                false => format!("indirect({x})"),
            };
        }
        match self.random.u32(..8) {
            0 | 1 => format!("({x} + {y})"),
            2 => format!("({x} - {y})"),
            3 => format!("({x}*{y}/({y}*{y} + 1))"),
            4 => format!("(-{x})"),
            5 => format!("merge({x}, {y}, {})", self.condition()),
            6 => format!("small({x}, {y})"),
            _ => format!("({x}/3 + int({y}, 1))"),
        }
    }

    fn condition(&mut self) -> String {
        let comparison = ["<", "<=", ">", ">=", "==", "/="][self.random.usize(..6)];
        format!("{} {comparison} {}", self.expression(0), self.expression(0))
    }

    fn statements(&mut self, depth: u32, in_loop: bool) -> Outcome {
        for _ in 0..self.random.u32(1..5) {
            let (to, other, condition) = (self.variable(), self.variable(), self.condition());
            match self.random.u32(..if depth == 0 { 7 } else { 11 }) {
                _ if self.random.u32(..200) < self.calls => writeln!(self.text, "print *, {to}")?,
                0 | 1 => writeln!(self.text, "spare = {to}; {to} = {other}; {other} = spare")?,
                2 if in_loop => {
                    let way = if self.random.bool() { "exit" } else { "cycle" };
                    writeln!(self.text, "if ({condition}) {way}")?;
                }
                ..7 => {
                    let value = self.expression(3);
                    writeln!(self.text, "{to} = {value}")?;
                }
                7 | 8 => {
                    let count = self.random.u32(..5);
                    writeln!(self.text, "do i{depth} = 1, {count}\npasses = passes + 1")?;
                    self.statements(depth - 1, true)?;
                    self.text += "end do\n";
                }
                _ => {
                    writeln!(self.text, "if ({condition}) then")?;
                    self.statements(depth - 1, in_loop)?;
                    self.text += "else\n";
                    self.statements(depth - 1, in_loop)?;
                    self.text += "end if\n";
                }
            }
        }
        Ok(())
    }

    fn procedure(&mut self, number: usize) -> Outcome {
        (self.variables, self.calls) = (self.random.usize(1..10), self.random.u32(..3) * 8);
        let names: Vec<_> = (0..self.variables).map(|n| format!("x{n}")).collect();
        let all = names.join(", ");
        writeln!(self.text, "subroutine s{number}()\nreal(10) :: spare, array(3), {all}")?;
        self.text += "real(8) :: double\ninteger :: passes\n";
        self.text += "single = 0.3; double = 0.7d0; array = 1.1_10; passes = 0\n";
        (1..).zip(&names).try_for_each(|(n, name)| writeln!(self.text, "{name} = {n}/7.0_10"))?;
        (0..3).try_for_each(|_| self.statements(3, false))?;
        Ok(writeln!(self.text, "print *, single, double, array, passes, {all}\nend subroutine")?)
    }
}

fn random_arithmetic_equals_flangs() -> Outcome {
    seeds(0..1)?.try_for_each(compare)
}

fn compare(seed: u64) -> Outcome {
    let text = format!("module m\nprocedure(addressed), pointer :: indirect\ncontains{FUNCTIONS}");
    let mut generator = Generator { random: Rng::with_seed(seed), variables: 0, calls: 0, text };
    (0..PROCEDURES).try_for_each(|number| generator.procedure(number))?;
    let calls: String = (0..PROCEDURES).map(|number| format!("call s{number}()\n")).collect();
    let source = format!("{}end module\nuse m\nindirect => addressed\n{calls}end", generator.text);
    let name = format!("seed{seed}.f90");
    oracle::compare(&Scratch::with(&[(&name, &source)])?.path().join(name))
}

/// Its variables' addresses would be shared, and live throughout.
fn a_lengthy_procedure_is_not_optimised() -> Outcome {
    let program = |lines: usize| {
        let body: String = (0..lines).map(|n| format!("if (k > {n}) x = x/2 + sum(v)\n")).collect();
        format!("real(10) :: x = 1\ninteger :: v(2) = 3\nk = 9 + iargc()\n{body}print *, x\nend")
    };
    let scratch = Scratch::with(&[("short.f90", &program(10)), ("long.f90", &program(620))])?;
    let addresses = |name| {
        let listing = output(&mut scratch.run(&["-O", "--emit", "clif", name]));
        listing.map(|listing| listing.matches("symbol_value").count())
    };
    assert!(addresses("short.f90")? < 100 && addresses("long.f90")? > 2 * 620);
    oracle::compare(&scratch.path().join("long.f90"))
}
