//! A random statement: its Fortran, with an assignment for each operation, and its one expression.

use std::fmt::{self, Display};

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value, types};
use fortlift::{Bounds, Dimension, ElementType, Emitter, Expression, Index, Result, View};

/// The values of `m`, `n` and `k` in one run. `k` is not zero.
pub type Sizes = [i64; 3];

/// A number times powers of `m`, `n` and `k`.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent(pub i64, pub [u32; 3]);

impl Extent {
    pub fn product(all: &[Self]) -> Self {
        let times = |a: Self, b: &Self| Self(a.0 * b.0, [0, 1, 2].map(|it| a.1[it] + b.1[it]));
        all.iter().fold(Self(1, [0; 3]), times)
    }

    fn factors(self) -> impl Iterator<Item = usize> {
        (0..3).flat_map(move |it| std::iter::repeat_n(it, self.1[it] as usize))
    }

    pub fn at(self, sizes: Sizes) -> i64 {
        self.factors().fold(self.0, |product, it| product.saturating_mul(sizes[it]))
    }

    fn emit(self, f: &mut Emitter, sizes: [Value; 3]) -> Index {
        let product = self.factors().map(|it| sizes[it]).reduce(|a, b| f.ins().imul(a, b));
        product.map_or(self.0.into(), |it| f.ins().imul_imm_s(it, self.0).into())
    }
}

impl Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.factors().try_for_each(|it| write!(f, "*{}", ["m", "n", "k"][it]))
    }
}

pub fn listed(all: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(all.into_iter().map(|it| it.to_string())).join(", ")
}

/// A node's number. The destination is the first.
#[derive(Clone, Copy, PartialEq)]
pub struct Id(pub usize);

impl Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

/// The nodes that have been built.
pub struct Built {
    nodes: Vec<Expression>,
    pub sizes: [Value; 3],
}

impl std::ops::Index<Id> for Built {
    type Output = Expression;

    fn index(&self, id: Id) -> &Expression {
        &self.nodes[id.0]
    }
}

impl Built {
    pub fn extent(&self, f: &mut Emitter, extent: Extent) -> Expression {
        extent.emit(f, self.sizes).into()
    }
}

pub type Build = Box<dyn Fn(&mut Emitter, &Built) -> Expression>;

pub type Finish = Box<dyn Fn(&mut Emitter, &Built, &View) -> Result<()>>;

pub enum Source {
    /// Unless it is strided, it is known to be contiguous.
    Memory {
        is_strided: bool,
        overlaps: bool,
    },
    Operation(Build),
}

pub struct Node {
    pub ty: ElementType,
    pub shape: Vec<Extent>,
    /// Where its subscripts start. In the Fortran they start at 1.
    pub lower_bounds: Vec<i64>,
    /// Its elements are whole numbers of this size at most.
    pub bound: f64,
    /// Whether it cannot stand alone, for it is a broadcast or needs a mask.
    pub is_partial: bool,
    pub source: Source,
}

pub struct Statement {
    pub rng: Rng,
    pub runs: Vec<Sizes>,
    pub nodes: Vec<Node>,
    pub lines: Vec<String>,
    pub finish: Finish,
}

/// The words of an array in the table: its distance from the table, and its strides.
pub const ROW: usize = 5;

impl Statement {
    /// It takes a table of the sizes, and then of a row for each array in memory.
    pub fn prototype() -> Prototype {
        Prototype::new([CType::Pointer])
    }

    pub fn in_memory(&self) -> impl Iterator<Item = (Id, &Node)> {
        let all = self.nodes.iter().enumerate().map(|(number, node)| (Id(number), node));
        all.filter(|it| matches!(it.1.source, Source::Memory { .. }))
    }

    pub fn emit(&self, f: &mut Emitter, table: Value) -> Result<()> {
        let word = |f: &mut Emitter, place: usize| {
            f.ins().load(types::I64, MemFlagsData::trusted(), table, 8 * place as i32)
        };
        let mut built = Built { nodes: Vec::new(), sizes: [0, 1, 2].map(|it| word(f, it)) };
        let mut views = Vec::new();
        for node in &self.nodes {
            let is_strided = match &node.source {
                Source::Memory { is_strided, .. } => *is_strided,
                Source::Operation(build) => {
                    built.nodes.push(build(f, &built));
                    continue;
                }
            };
            let row = 3 + ROW * views.len();
            let distance = word(f, row);
            let base = f.ins().iadd(table, distance);
            let dimensions = Vec::from_iter((0..node.shape.len()).map(|axis| Dimension {
                lower_bound: node.lower_bounds[axis].into(),
                extent: node.shape[axis].emit(f, built.sizes),
                stride: word(f, row + 1 + axis).into(),
            }));
            let bounds = dimensions.iter().map(|it| Bounds::with_extent(it.lower_bound, it.extent));
            let view = match is_strided {
                true => f.embox_strided(base, node.ty, &dimensions)?,
                false => f.embox(base, node.ty, bounds)?,
            };
            built.nodes.push((&view).into());
            views.push(view);
        }
        (self.finish)(f, &built, &views[0])
    }

    /// A subroutine that reads the arrays in memory, and writes the destination.
    pub fn fortran(&self, name: &str) -> String {
        let declarations = self.nodes.iter().enumerate().map(|(number, it)| match it.shape[..] {
            [] => format!("{} :: t{number}", it.ty),
            _ => format!("{} :: t{number}({})", it.ty, listed(&it.shape)),
        });
        let read = format!("read(1) {}", listed(self.in_memory().map(|it| it.0)));
        let lines = Vec::from_iter(declarations.chain([read]).chain(self.lines.iter().cloned()));
        format!("subroutine {name}(m, n, k)\n{}\nwrite(2) t0\nend\n", lines.join("\n"))
    }
}
