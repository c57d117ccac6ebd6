//! Makes statements, from the shape of each result down to operands that give it.

use fastrand::Rng;
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::{Category::*, ElementType as E, Emitter, Expression, Fold};

use super::statement::{Built, Extent, Id, Node, Source, Statement, listed};

const INTEGERS: [E; 6] =
    [E::INTEGER1, E::INTEGER2, E::INTEGER4, E::INTEGER4, E::INTEGER8, E::INTEGER16];
const REALS: [E; 2] = [E::REAL4, E::REAL8];
const LOGICALS: [E; 2] = [E::LOGICAL1, E::LOGICAL4];

/// Up to here any order of sums gives the same `REAL(4)`.
const EXACT: f64 = 16_777_216.0;
const MOST_ELEMENTS: i64 = 400_000;

pub fn with<T: Clone>(all: &[T], axis: usize, count: usize, others: &[T]) -> Vec<T> {
    [&all[..axis], others, &all[axis + count..]].concat()
}

impl Statement {
    /// A large one has a run that is worth the threads' while.
    pub fn random(seed: u64, is_large: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        loop {
            let mut runs =
                vec![[3, 2, 4], [0, 3, 2], [0, 0, 1], [1, 1, 5], [37, 2, 1], [19, 17, 3]];
            runs.extend([[rng.i64(1..150), rng.i64(1..20), rng.i64(1..10)]]);
            runs.extend(is_large.then(|| [rng.i64(500..700), rng.i64(300..500), 2]));
            for sizes in &mut runs {
                let count = if sizes.contains(&0) { 2 } else { 3 };
                rng.shuffle(&mut sizes[..count]);
            }
            let (nodes, lines, finish) =
                (Vec::new(), Vec::new(), Box::new(|_: &mut Emitter, _: &_, _: &_| Ok(())));
            let mut it = Self { rng: rng.fork(), runs, nodes, lines, finish };
            it.assignment();
            let sizes = Vec::from_iter(it.nodes.iter().map(|node| it.most(&node.shape)));
            let least = if is_large { MOST_ELEMENTS / 4 } else { 0 };
            if it.nodes.iter().all(|node| node.bound < EXACT && node.shape.len() <= 4)
                && sizes.iter().max().is_some_and(|it| (least..MOST_ELEMENTS).contains(it))
                && it.nodes.len() < 40
            {
                return it;
            }
        }
    }

    pub fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())]
    }

    pub fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    /// The most elements in any run, or that there would be if no extent were zero.
    pub fn most(&self, shape: &[Extent]) -> i64 {
        let size =
            Extent::product(&Vec::from_iter(shape.iter().map(|it| Extent(it.0.max(1), it.1))));
        self.runs.iter().map(|sizes| size.at(*sizes)).max().unwrap()
    }

    pub fn extent(&mut self) -> Extent {
        match self.rng.usize(..5) {
            variable @ ..3 => Extent(1, [0, 1, 2].map(|it| u32::from(it == variable))),
            _ => Extent(self.pick(&[0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 9, 17]), [0; 3]),
        }
    }

    pub fn shape(&mut self, ranks: &[usize]) -> Vec<Extent> {
        (0..self.pick(ranks)).map(|_| self.extent()).collect()
    }

    pub fn integer(&mut self) -> E {
        self.pick(&INTEGERS)
    }

    pub fn ordered(&mut self) -> E {
        if self.rng.bool() { self.integer() } else { self.pick(&REALS) }
    }

    pub fn bound(&self, all: &[Id]) -> f64 {
        all.iter().map(|id| self.nodes[id.0].bound).fold(0.0, f64::max)
    }

    pub fn add(
        &mut self,
        (ty, shape, bound): (E, &[Extent], f64),
        fortran: String,
        build: impl Fn(&mut Emitter, &Built) -> Expression + 'static,
    ) -> Id {
        let (id, source) = (Id(self.nodes.len()), Source::Operation(Box::new(build)));
        self.nodes.push(Node {
            ty,
            shape: shape.into(),
            lower_bounds: vec![1; shape.len()],
            bound,
            is_partial: false,
            source,
        });
        self.lines.push(format!("{id} = {fortran}"));
        id
    }

    fn operand(&mut self, ty: E, shape: &[Extent]) -> Id {
        let overlaps = self.nodes.first().is_none_or(|it| it.ty == ty && self.rng.bool());
        let source = Source::Memory { is_strided: !self.one_in(3), overlaps };
        let lower_bounds = shape.iter().map(|_| self.pick(&[1, 1, 0, -3, 7])).collect();
        self.nodes.push(Node {
            ty,
            shape: shape.into(),
            lower_bounds,
            bound: 4.0,
            is_partial: false,
            source,
        });
        Id(self.nodes.len() - 1)
    }

    fn assignment(&mut self) {
        let ty = match self.rng.u8(..7) {
            0 => self.pick(&LOGICALS),
            1 => self.pick(&[E::COMPLEX4, E::COMPLEX8]),
            _ => self.ordered(),
        };
        let (shape, depth) = (&self.shape(&[0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4]), self.rng.u8(1..5));
        let destination = self.operand(ty, shape);
        match self.rng.u8(..8) {
            0 if !shape.is_empty() => self.scatter(ty, shape, depth),
            1 if ty.category() != Logical => {
                let (axis, along) = (self.rng.usize(..=shape.len()), self.extent());
                let whole = &with(shape, axis, 0, &[along]);
                let (a, mask) = (self.value(ty, whole, depth - 1), self.mask(whole, depth - 1));
                let bound = self.bound(&[a]) * self.most(&[along]) as f64;
                let sum = format!("sum({a}, {}, {mask})", axis + 1);
                let sum = self.add((ty, shape, bound), sum, move |_, t| t[a].clone());
                self.lines.push(format!("t0 = {sum}"));
                self.finish = Box::new(move |f, t, to| {
                    // This is 1, but not a constant.
                    let one = f.ins().udiv(t.sizes[2], t.sizes[2]);
                    let dim = f.ins().iadd_imm_s(one, axis as i64);
                    f.reduce_elements_into(to, Fold::Sum, &t[a], dim, Some(&t[mask]))
                });
            }
            form => {
                let arms = if form == 2 { self.rng.u8(1..4) } else { 0 };
                let last = if arms > 0 { destination } else { self.value(ty, shape, depth) };
                let value = (0..arms).fold(last, |rest, _| self.choice(ty, shape, depth / 2, rest));
                self.lines.push(format!("t0 = {value}"));
                self.finish = Box::new(move |f, t, to| {
                    if form != 3 {
                        return f.assign_elements(to, &t[value]);
                    }
                    let computed = f.compute_elements(&t[value])?;
                    f.assign_elements(to, &(&computed).into())?;
                    f.free(computed)
                });
            }
        }
    }

    /// The subscripts run backwards from some place, so that none is repeated.
    fn scatter(&mut self, ty: E, shape: &[Extent], depth: u8) {
        let (axis, start) = (self.rng.usize(..shape.len()), self.value(E::INTEGER4, &[], 0));
        let given = if self.one_in(6) { &[] } else { shape };
        let (value, extent) = (self.value(ty, given, depth), shape[axis]);
        let places = format!("[(modulo({start} - i, {extent}) + 1, i = 1, {extent})]");
        let lower_bound = self.nodes[0].lower_bounds[axis];
        self.lines.push(format!("t0({}) = {value}", section(shape.len(), axis, &places)));
        self.finish = Box::new(move |f, t, to| {
            let extent = t.extent(f, extent);
            let places =
                (&t[start] - Expression::indices(&extent)).modulo(extent.max(1)) + lower_bound;
            f.scatter_elements(&Expression::from(to).subscript(axis + 1, places), &t[value])
        });
    }

    pub fn mask(&mut self, shape: &[Extent], depth: u8) -> Id {
        let ty = self.pick(&LOGICALS);
        self.value(ty, shape, depth)
    }

    pub fn value(&mut self, ty: E, shape: &[Extent], depth: u8) -> Id {
        let same = (0..self.nodes.len()).filter(|it| {
            self.nodes[*it].ty == ty
                && self.nodes[*it].shape == shape
                && !self.nodes[*it].is_partial
        });
        let same = Vec::from_iter(same.map(Id));
        if !same.is_empty() && self.one_in(if depth == 0 { 3 } else { 8 }) {
            return self.pick(&same);
        }
        if depth == 0 || self.nodes.len() > 40 {
            return self.operand(ty, shape);
        }
        loop {
            let made = match self.rng.u8(..9) {
                ..3 => self.elementwise(ty, shape, depth - 1),
                3..7 => self.movement(ty, shape, depth - 1),
                _ => self.whole(ty, shape, depth - 1),
            };
            if let Some(id) = made {
                return id;
            }
        }
    }

    /// What may stand beside an array of that shape: another, a scalar, or a broadcast.
    pub fn beside(&mut self, ty: E, shape: &[Extent], depth: u8) -> Id {
        let depth = self.rng.u8(..=depth);
        match self.rng.u8(..4) {
            0 => self.value(ty, &[], depth),
            1 if !shape.is_empty() => {
                let axis = self.rng.usize(..shape.len());
                let a = self.value(ty, &with(shape, axis, 1, &[]), depth);
                let fortran = format!("spread({a}, {}, {})", axis + 1, shape[axis]);
                let id = self.add((ty, shape, self.bound(&[a])), fortran, move |_, t| {
                    t[a].broadcast(axis + 1)
                });
                self.nodes[id.0].is_partial = true;
                id
            }
            _ => self.value(ty, shape, depth),
        }
    }

    /// A merge that ends in `rest`. Only the mask keeps some from dividing by zero.
    fn choice(&mut self, ty: E, shape: &[Extent], depth: u8, rest: Id) -> Id {
        if self.rng.bool() {
            let (a, mask) = (self.beside(ty, shape, depth), self.mask(shape, depth));
            let like = (ty, shape, self.bound(&[a, rest]));
            return match self.one_in(4) {
                true => self.add(like, format!("merge({rest}, {a}, {mask})"), move |_, t| {
                    t[rest].merge(&t[a], &t[mask])
                }),
                false => self.add(like, format!("merge({a}, {rest}, {mask})"), move |_, t| {
                    t[a].merge(&t[rest], &t[mask])
                }),
            };
        }
        let (kind, is_called) = (self.integer(), self.rng.bool());
        let d = self.value(kind, shape, depth);
        let [a, b] = [(); 2].map(|()| self.beside(ty, shape, depth.min(1)));
        let fortran = format!("merge({a}, merge({b}, {rest}, 3/max(int({d}), 1) > 1), {d} < 1)");
        self.add((ty, shape, self.bound(&[a, b, rest])), fortran, move |f, t| {
            let quotient = |d: &Expression| 3 / d.convert(E::INTEGER4);
            let operands = [t[d].clone()];
            let quotient = match is_called {
                true => f
                    .elemental(E::INTEGER4, &operands, |f, d| f.compute(&quotient(&d[0].into())))
                    .unwrap(),
                false => quotient(&t[d]),
            };
            t[a].merge(t[b].merge(&t[rest], quotient.greater(1)), t[d].less(1))
        })
    }

    fn elementwise(&mut self, ty: E, shape: &[Extent], depth: u8) -> Option<Id> {
        type Binary = fn(&Expression, &Expression) -> Expression;
        let category = ty.category();
        let (from, (fortran, operation)): (E, (&str, Binary)) = match (self.rng.u8(..8), category) {
            (0, _) => {
                let rest = self.value(ty, shape, depth);
                return Some(self.choice(ty, shape, depth.min(1), rest));
            }
            (1..4, Logical) => (
                self.ordered(),
                self.pick(&[
                    ("@ < #", (|a, b| a.less(b)) as Binary),
                    ("@ /= #", |a, b| a.not_equal(b)),
                ]),
            ),
            (_, Logical) => (
                ty,
                self.pick(&[
                    ("@ .neqv. #", (|a, b| a ^ b) as Binary),
                    ("@ .or. .not. #", |a, b| a | !b),
                ]),
            ),
            (1, _) => {
                let from = if category == Integer && ty.kind() < 4 {
                    self.integer()
                } else {
                    self.ordered()
                };
                let a = self.value(from, shape, depth);
                return Some(self.add(
                    (ty, shape, self.bound(&[a])),
                    a.to_string(),
                    move |_, t| t[a].convert(ty),
                ));
            }
            (2, _) => {
                let (a, b) = (self.value(ty, shape, depth), self.beside(ty, shape, depth));
                return Some(self.add(
                    (ty, shape, 2.0 * self.bound(&[a, b])),
                    format!("{a} - {b}"),
                    move |f, t| {
                        let operands = [t[a].clone(), t[b].clone()];
                        f.elemental(ty, &operands, |f, x| {
                            f.compute(&(Expression::from(x[0]) - x[1]))
                        })
                        .unwrap()
                    },
                ));
            }
            (3 | 4, Real) => (
                ty,
                self.pick(&[
                    ("anint(4*sin(@)) + #", (|a, b| (4 * a.sin()).anint() + b) as Binary),
                    ("anint(4*tanh(@/4)) + #", |a, b| (4 * (a / 4).tanh()).anint() + b),
                    ("anint(log(abs(@) + 1)) + #", |a, b| (a.abs() + 1).log().anint() + b),
                    ("anint(4*exp(-abs(@))) + #", |a, b| (4 * (-a.abs()).exp()).anint() + b),
                    ("anint(2*atan(@)) + #", |a, b| (2 * a.atan()).anint() + b),
                ]),
            ),
            (5, Integer | Real) => (ty, ("max(@, #)", |a, b| a.max(b))),
            (6, _) => (ty, ("@ * #", |a, b| a * b)),
            _ => (ty, self.pick(&[("@ + #", (|a, b| a + b) as Binary), ("# - @", |a, b| b - a)])),
        };
        let (a, b) = (self.value(from, shape, depth), self.beside(from, shape, depth));
        let [x, y] = [a, b].map(|it| self.bound(&[it]));
        let bound = if fortran == "@ * #" { 2.0 * x * y } else { x + y };
        let fortran = fortran.replace('@', &a.to_string()).replace('#', &b.to_string());
        Some(self.add((ty, shape, bound), fortran, move |_, t| operation(&t[a], &t[b])))
    }
}

/// Colons, but for one subscript.
pub fn section(rank: usize, axis: usize, subscript: &str) -> String {
    listed(with(&vec![":"; rank], axis, 1, &[subscript]))
}
