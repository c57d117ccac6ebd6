//! Random loop nests and array statements, against `flang -O0`. Each is run on several sizes, and with
//! its pointers at several distances from each other.

use std::fmt::Write;

use fastrand::Rng;

use super::{Scratch, oracle};
use crate::support::{FLANG, Outcome, RUNTIME, Suite, output, seeds};

const PROCEDURES: usize = 40;

/// No subscript leaves these bounds: an index is between -2 and 72, times at most 2, plus at most 70.
const DATA: &str = "
module data
  type pair
    real(8) :: u, v
    integer :: w
  end type
  real(8), target :: t(-600:600)
  real(8), pointer :: p(:), q(:)
  real(8), allocatable :: g(:, :), v(:)
  real(8) :: e1(-300:300), e2(-300:300), kept
  equivalence (e1(-297), e2(-300))
  type(pair) :: r(-300:300)
  complex(8) :: z(-300:300)
  real :: f(-300:300)
  integer :: k(-300:300), ix(-300:300), tally
  integer(1) :: bytes(-300:300)
  logical :: l(-300:300)
contains
  elemental real(8) function bent(x, y)
    real(8), intent(in) :: x, y
    bent = x
    if (x > y) bent = y - x/4
  end function
  subroutine nudge(x, y)
    real(8) :: x, y
    x = x/2 + y
  end subroutine
  integer(8) function hash(x)
    real(8) :: x(:)
    hash = 0
    do i = 1, size(x)
      hash = ieor(ishftc(hash, 5), merge(7_8, transfer(x(i), hash), x(i) /= x(i)))
    end do
  end function
  subroutine run(name, code)
    interface
      subroutine code(n, m, a, x, h, s, left)
        real(8) :: a(-300:*), x(-300:), h(-5:80, -5:80), s
        integer :: left(4)
      end subroutine
    end interface
    integer, parameter :: sizes(7) = [0, 1, 5, 9, 23, 40, 70], shifts(7) = [0, 1, 0, -1, 3, -9, 100]
    real(8) :: a(601), x(1202), h(86*86), s
    integer :: left(4)
    do it = 1, 7
      t = [(mod(i*37, 41)/8d0 - 2, i = 1, 1201)]
      a = t(0:600) + t(-599:1); x(:1201) = t/3; x(1202) = 0; e1 = a/5; e2 = t(-300:300); f = a/7
      h = [(mod(i*29, 53)/16d0 - 1, i = 1, 86*86)]
      if (it == 5) a([305, 313]) = [-0d0, transfer(-1_8, 1d0)]
      k = [(mod(i*17, 23) - 9, i = 1, 601)]; ix = 3*k; bytes = k; l = k > 2
      r%u = t(0:600); r%v = a; r%w = k; z = cmplx(t(-600:0), e1, 8)
      g = reshape(h(86*86:1:-1), [86, 86]); v = a(:sizes(it) + mod(it, 2))
      p(-300:) => t(-300:300); q(-300:) => t(shifts(it) - 300:shifts(it) + 300)
      s = 0.5d0; kept = 1; tally = 0; left = 0
      call code(sizes(it), sizes(8 - it)/2, a, x(::1 + mod(it, 3)/2), h, s, left)
      print '(i0, 5(1x, i0), 9(1x, z0))', name, tally, left, hash([s, kept]), hash(t), hash(a), hash(x), hash(h), &
        hash([g, v]), hash([e1, e2, real(f, 8)]), hash([r%u, r%v, z%re, z%im]), &
        hash(real([k, r%w, int(bytes), merge(1, 0, l)], 8))
    end do
  end subroutine
end module
";

const HEAD: &str = "(n, m, a, x, h, s, left)
use data
real(8) :: a(-300:*), x(-300:), h(-5:80, -5:80), s, u, most, w(3)
integer :: left(4)
i = -7; j = -7; i2 = 0; u = 0.25d0; most = -1; w = 1; loc = 0
";

const TAIL: &str = "left = [i, j, i2, loc]; kept = kept + u + most + w(2)\nend subroutine\n";

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, RUNTIME]: random_nests_equal_flangs, random_array_statements_equal_flangs);
}

struct Generator {
    random: Rng,
    /// The indices of the loops that are open.
    indices: Vec<&'static str>,
    /// The few arrays that the procedure uses, so that they meet often.
    arrays: Vec<&'static str>,
}

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn subscript(&mut self) -> String {
        let index =
            self.pick(&[&self.indices[..], &self.indices[self.indices.len() - 1..]].concat());
        match self.random.u32(..24) {
            ..12 => index.into(),
            12..17 => format!("{index} + ({})", self.pick(&[-1, 1, -2, 2, -7, 8, -16, -64, 70])),
            17 => format!("{index} + m"),
            18 => format!("n - {index}"),
            19 => format!("2*{index} + {}", self.random.u32(..2)),
            20 => format!("ix({index})"),
            21 => format!("{index} + {}", self.indices[0]),
            22 => "i2".into(),
            _ => self.pick(&["3", "m"]).into(),
        }
    }

    fn element(&mut self) -> String {
        let array = self.pick(&self.arrays.clone());
        if let Some(name @ ("h" | "g")) = array.get(..1) {
            let mut indices = [self.indices[self.indices.len() - 1], self.indices[0]];
            indices.rotate_left(usize::from(self.random.u32(..5) == 0));
            let [i, j] = indices.map(|it| format!("{it} + {}", self.pick(&[4, 4, 4, 3, 5])));
            return format!("{name}({i}, {j})");
        }
        array.replace('#', &self.subscript())
    }

    fn expression(&mut self, depth: u32, leaf: &mut dyn FnMut(&mut Self) -> String) -> String {
        if depth == 0 {
            return match self.random.u32(..10) {
                0 => self.pick(&["0.5d0", "3d0", "u", "s", "kept", "real(m, 8)"]).into(),
                _ => format!("real({}, 8)", leaf(self)),
            };
        }
        let [x, y] = [depth - 1, self.random.u32(..depth)].map(|it| self.expression(it, leaf));
        match self.random.u32(..14) {
            ..4 => format!("({x} + {y})"),
            4 | 5 => format!("({x} - {y})"),
            6 => format!("({x}*{y}/4)"),
            7 => format!("({x}/(abs({y}) + 1))"),
            8 => format!("{}({x}, {y})", self.pick(&["max", "min", "bent"])),
            9 => format!("merge({x}, {y}, {y} > 0)"),
            10 => format!("sqrt(abs({x}))"),
            11 => format!("real(mod(int({x}*9), 7) + iand(ishft(floor({y}), 1), 6), 8)"),
            12 => format!("({x})**2"),
            _ => format!("(-{x})"),
        }
    }

    fn scalar(&mut self, depth: u32) -> String {
        self.expression(depth, &mut |own| match own.random.u32(..12) {
            0 => own.indices[own.indices.len() - 1].into(),
            _ => own.element(),
        })
    }

    fn condition(&mut self) -> String {
        match self.random.u32(..7) {
            0 => format!("l({})", self.subscript()),
            1 => format!("{} > 0 .and. k({}) /= 3", self.scalar(0), self.subscript()),
            2 => format!("{} > m", self.indices[self.indices.len() - 1]),
            _ => format!(
                "{} {} {}",
                self.scalar(0),
                self.pick(&["<", ">=", ">", "/="]),
                self.scalar(0)
            ),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let (to, condition, index) =
            (self.element(), self.condition(), self.indices[self.indices.len() - 1]);
        let size = self.random.u32(..3);
        let value = self.scalar(size);
        match self.random.u32(..if depth == 0 { 30 } else { 35 }) {
            ..14 => format!("{to} = {value}"),
            14 | 15 => format!("u = {value}\n{to} = u*u - {}", self.scalar(0)),
            16 => format!("if ({condition}) {to} = {value}"),
            17 => format!("{0} = {0} + {value}", self.pick(&["s", "u", "kept", "p(3)"])),
            18 => format!("if ({condition}) tally = tally + k({index})"),
            19 => format!(
                "most = {}",
                self.pick(&["max(most, #)", "max(#, most)", "min(most, #)", "max(most, abs(#))"])
                    .replace('#', &value)
            ),
            20 => format!("if ({value} > most) then\nmost = {value}\nloc = {index}\nend if"),
            21 => format!(
                "loc = {}(loc, k({}))",
                self.pick(&["ieor", "max", "min", "ior"]),
                self.subscript()
            ),
            22 => format!("if ({condition}) {}", self.pick(&["exit", "cycle", "cycle"])),
            23 => "i2 = mod(i2 + 5, 60)".into(),
            24 => format!("z({index}) = z({})*(0.5d0, 0.25d0) + {value}", self.subscript()),
            25 => format!("l({index}) = {condition}"),
            26 => format!("u = {value}\ncall nudge(a({index}), u)"),
            27 => format!("w = w(3:1:-1)/2 + {value}"),
            28 => format!("loc = loc + 2\n{to} = loc"),
            29 if index == "j" => format!("f(j) = f(j) + real({value})*k(i)"),
            29 => format!("if ({condition}) u = {value}"),
            _ => format!(
                "if ({condition}) then\n{}else\n{}end if",
                self.statements(depth - 1),
                self.statements(depth - 1)
            ),
        }
    }

    fn statements(&mut self, depth: u32) -> String {
        (0..self.pick(&[1, 1, 1, 2, 2, 3])).map(|_| self.statement(depth) + "\n").collect()
    }

    fn nest(&mut self) -> String {
        let index = ["i", "j"][self.indices.len()];
        let bounds = self.pick(&[
            "1, n",
            "1, n",
            "1, n",
            "2, n - 1",
            "n, 1, -1",
            "-2, n, 2",
            "m, n",
            "1, 3",
            "1, 33",
            "n, 0, -1 - m/20",
        ]);
        self.indices.push(index);
        let mut body = match self.random.u32(..9) {
            ..3 if index == "i" => self.nest(),
            3 if index == "i" => self.statements(0) + &self.nest(),
            _ => self.statements(1),
        };
        self.indices.pop();
        if self.random.u32(..12) == 0 && !body.contains("cycle") {
            body = format!(
                "{index} = 1\ndo while ({index} <= n)\n{body}{index} = {index} + 1\nend do\n"
            );
            return body;
        }
        format!("do {index} = {bounds}\n{body}end do\n")
    }

    /// Of `n` elements, or of `n` by `m`.
    fn section(&mut self, rank: usize) -> String {
        let lead = self.pick(&[1, 1, 1, 1, 2, 3, 9]);
        let along = format!("{lead}:n + {lead} - 1");
        if rank == 2 {
            return format!(
                "{}({along}, {1}:m + {1} - 1)",
                self.pick(&["h", "g"]),
                self.pick(&[1, 1, 2])
            );
        }
        match self.pick(&self.arrays.clone()) {
            name @ ("h" | "g") if self.random.bool() => {
                format!("{name}({along}, {})", self.pick(&["2", "m + 1"]))
            }
            name @ ("h" | "g") => format!("{name}({}, {along})", self.pick(&["2", "m + 1"])),
            array => array
                .replace('#', self.pick(&[&along, &along, &along, &along, "n:1:-1", "2:2*n:2"])),
        }
    }

    fn array_statement(&mut self) -> String {
        let rank = self.pick(&[1, 1, 1, 2]);
        let value = |own: &mut Self, depth| {
            let (first, rest) =
                (own.section(rank), own.expression(depth, &mut |own| own.section(rank)));
            format!("(real({first}, 8) + {rest})")
        };
        let (to, other, depth) = (self.section(rank), self.section(rank), self.random.u32(..3));
        let (first, second, mask) =
            (value(self, depth), value(self, 0), format!("{} > 0.3d0", self.section(rank)));
        let fold = self.pick(&["sum", "sum", "maxval", "minval"]);
        match self.random.u32(..if rank == 1 { 19 } else { 11 }) {
            ..3 => format!("{to} = {first}"),
            3 => format!("{to} = {}", self.pick(&[&other, &other, "s"])),
            4 if self.random.bool() => format!("where ({mask}) {to} = {first}"),
            4 => format!("where ({mask})\n{to} = {first}\nelsewhere\n{to} = {second}\nend where"),
            5 => format!(
                "where ({to} < 0)\n{to} = {first}\n{other} = 1\nelsewhere\n{other} = {second}\nend where"
            ),
            6 => format!(
                "where ({mask})\n{to} = 2\nelsewhere ({second} > 0)\n{to} = {first}\nend where"
            ),
            7 => format!("u = {fold}({first})"),
            8 => format!("s = {fold}({first}, mask = {mask})"),
            9 => format!("tally = tally + count({mask}) + {fold}(int({first}*8)/2)"),
            10 => format!(
                "if ({}({first} > {})) loc = loc + 1",
                self.pick(&["any", "all"]),
                self.pick(&["-5", "0", "2"])
            ),
            11 => format!("v = {first}"),
            12 => "v = v*2 - a(1:size(v))".into(),
            13 => format!("u = dot_product({first}, {second}) + dot_product(f(1:n), f(2:n + 1))"),
            14 => format!(
                "{to} = {}({first}, {})",
                self.pick(&["cshift", "eoshift"]),
                self.pick(&["1", "-3", "m"])
            ),
            15 => format!("loc = loc + {}({first}, 1)", self.pick(&["maxloc", "minloc"])),
            16 => format!("{to} = {fold}(h(1:n, 1:m)*2, dim = 2) + {fold}(g(1:m, 1:n), 1)"),
            17 => self
                .pick(&[
                    "h(1:n, 1:m) = transpose(g(1:m, 1:n))",
                    "g(1:n, 1:n) = transpose(g(1:n, 1:n)) + 1",
                    "g(1:n, 1:n) = transpose(g(1:n, 1:n))",
                    "g(2:n + 1, 1:m) = transpose(g(1:m, 1:n)*2) - g(1:n, 1:m)",
                    "g(1:n, 1:m) = g(1:n, 1:m)*spread(g(1:n, 1), 2, m)",
                    "g(1:n, 1:m) = spread(g(2, 1:m), 1, n)",
                    "s = sum(transpose(h(1:n, 1:m)))",
                    "h(1:n, 1:m) = spread(a(1:n), 2, m)",
                    "a(1:n) = matmul(h(1:n, 1:m), x(1:m))",
                    "g(1:n, 1:m) = matmul(h(1:n, 1:9), g(1:9, 1:m))",
                ])
                .into(),
            _ => {
                self.indices = vec!["i"];
                let (array, value) = (self.pick(&["a", "x", "p"]), self.scalar(1));
                format!("forall (i = 1:n, k(i) > -3) {array}(i) = {value}")
            }
        }
    }
}

fn program(seed: u64, body: fn(&mut Generator) -> String) -> Outcome<String> {
    const ARRAYS: [&str; 16] = [
        "a(#)", "a(#)", "x(#)", "p(#)", "q(#)", "t(#)", "e1(#)", "e2(#)", "f(#)", "k(#)", "h", "g",
        "r(#)%u", "r(#)%v", "bytes(#)", "r(#)%w",
    ];
    let mut own =
        Generator { random: Rng::with_seed(seed), indices: Vec::new(), arrays: Vec::new() };
    let (mut text, mut calls) = (format!("{DATA}module cases\ncontains\n"), String::new());
    for number in 0..PROCEDURES {
        // Neighbours in the list are those that may share memory.
        let first = own.random.usize(..ARRAYS.len() - 1);
        own.arrays = vec![ARRAYS[first], ARRAYS[first + 1], own.pick(&ARRAYS)];
        own.indices.clear();
        write!(text, "subroutine s{number}{HEAD}{}{TAIL}", body(&mut own))?;
        writeln!(calls, "call run({number}, s{number})")?;
    }
    Ok(format!("{text}end module\nuse data\nuse cases\n{calls}end\n"))
}

fn compare(seed: u64, body: fn(&mut Generator) -> String) -> Outcome {
    let name = format!("seed{seed}.f90");
    let scratch = Scratch::with(&[(&name, &program(seed, body)?)])?;
    if let Some(folder) = std::env::var_os("FORTLIFT_KEEP_PROGRAMS") {
        std::fs::copy(scratch.path().join(&name), std::path::Path::new(&folder).join(&name))?;
    }
    oracle::compare(&scratch.path().join(&name))?;
    let remarks = output(&mut scratch.run(&["-O", "--emit", "remarks", &name]))?;
    let cases = remarks.split_once("of module `cases`").ok_or("no case is listed")?.1;
    assert!(cases.matches(": vectorised").count() >= 3, "{remarks}");
    Ok(())
}

fn random_nests_equal_flangs() -> Outcome {
    seeds(0..2)?.try_for_each(|seed| compare(seed, |own| own.nest()))
}

fn random_array_statements_equal_flangs() -> Outcome {
    seeds(0..2)?.try_for_each(|seed| {
        compare(seed, |own| (0..2).map(|_| own.array_statement() + "\n").collect())
    })
}
