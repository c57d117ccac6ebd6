//! What is timed: each case as Fortran, and as calls of the library.

use fortlift::{ElementType, Emitter, Expression, Fold, Result, Route, Scalar, View};

const REAL8: ElementType = ElementType::REAL8;
const INTEGER4: ElementType = ElementType::INTEGER4;
const LOGICAL4: ElementType = ElementType::LOGICAL4;

/// Elements, and the same number as a matrix.
pub const SIZES: [(&str, [usize; 2]); 3] =
    [("8", [4, 2]), ("2,048", [64, 32]), ("8 million", [2000, 4000])];

/// `r = fortran`, of the assumed-shape arrays `a` and `b`.
pub struct Case {
    pub name: &'static str,
    pub fortran: &'static str,
    pub a: ElementType,
    pub b: ElementType,
    pub result: ElementType,
    pub layout: Layout,
    pub emit: Emit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Contiguous,
    /// Every other element.
    Strided,
    /// A matrix, reduced along this dimension.
    Dim(usize),
}

pub enum Emit {
    /// Takes either route.
    Intrinsic(fn(&mut Emitter, &View, &View) -> Result<Scalar>),
    /// The runtime has nothing like it.
    Expression(fn(&mut Emitter, Expression, Expression) -> Result<Scalar>),
    Dim(Fold),
}

impl Case {
    const fn new(name: &'static str, fortran: &'static str, ty: ElementType, emit: Emit) -> Self {
        Self { name, fortran, a: ty, b: ty, result: ty, layout: Layout::Contiguous, emit }
    }

    const fn on(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    const fn giving(self, result: ElementType) -> Self {
        Self { result, ..self }
    }

    const fn masked(self) -> Self {
        Self { b: LOGICAL4, ..self }
    }

    pub fn uses_b(&self) -> bool {
        self.fortran.contains('b')
    }

    pub fn rank(&self) -> usize {
        if let Layout::Dim(_) = self.layout { 2 } else { 1 }
    }

    pub fn emit(&self, f: &mut Emitter, [a, b, r]: &[View; 3], route: Route) -> Result<()> {
        let result = match (&self.emit, self.layout) {
            (Emit::Intrinsic(emit), _) => emit(f, a, b)?,
            (Emit::Expression(emit), _) => emit(f, a.into(), b.into())?,
            (Emit::Dim(fold), layout) => {
                let dim = if layout == Layout::Dim(1) { 1 } else { 2 };
                if route == Route::Kernel {
                    return f.reduce_elements_into(r, *fold, &a.into(), dim, None);
                }
                let result =
                    if *fold == Fold::Sum { f.sum(a) } else { f.maxval(a) }.dim(dim).emit()?;
                f.assign_elements(r, &Expression::from(&*result))?;
                return f.free(result);
            }
        };
        f.set(r, result)
    }
}

const SUM: Emit = Emit::Intrinsic(|f, a, _| f.sum(a).emit());
const MAXVAL: Emit = Emit::Intrinsic(|f, a, _| f.maxval(a).emit());
const DOT_PRODUCT: Emit = Emit::Intrinsic(|f, a, b| f.dot_product(a, b).emit());
const NORM2: Emit = Emit::Intrinsic(|f, a, _| f.norm2(a).emit());
const MAXLOC: Emit = Emit::Intrinsic(|f, a, _| f.maxloc(a).dim(1).scalar().emit());
const FINDLOC: Emit = Emit::Intrinsic(|f, a, _| f.findloc(a, -1).dim(1).scalar().emit());
const COUNT: Emit = Emit::Intrinsic(|f, a, _| f.count(a).emit());
const ANY: Emit = Emit::Expression(|f, a, _| f.reduce_elements(Fold::Any, &a.greater(2), None));
const MASKED_SUM: Emit = Emit::Intrinsic(|f, a, b| f.sum(a).mask(b).emit());
const MASKED_MAXVAL: Emit = Emit::Intrinsic(|f, a, b| f.maxval(a).mask(b).emit());
const FUSED: Emit =
    Emit::Expression(|f, a, b| f.reduce_elements(Fold::Sum, &(&a * b + 1), Some(&a.greater(0))));

/// The searches find nothing, so they read every element.
pub static CASES: [Case; 19] = [
    Case::new("SUM real(8)", "sum(a)", REAL8, SUM),
    Case::new("SUM real(4)", "sum(a)", ElementType::REAL4, SUM),
    Case::new("SUM integer(4)", "sum(a)", INTEGER4, SUM),
    Case::new("SUM complex(8)", "sum(a)", ElementType::COMPLEX8, SUM),
    Case::new("MAXVAL real(8)", "maxval(a)", REAL8, MAXVAL),
    Case::new("DOT_PRODUCT real(8)", "dot_product(a, b)", REAL8, DOT_PRODUCT),
    Case::new("NORM2 real(8)", "norm2(a)", REAL8, NORM2),
    Case::new("MAXLOC real(8)", "maxloc(a, 1)", REAL8, MAXLOC).giving(INTEGER4),
    Case::new("FINDLOC integer(4)", "findloc(a, -1, 1)", INTEGER4, FINDLOC),
    Case::new("COUNT logical(4)", "count(a)", LOGICAL4, COUNT).giving(INTEGER4),
    Case::new("ANY(a > 2)", "any(a > 2)", REAL8, ANY).giving(LOGICAL4),
    Case::new("strided SUM", "sum(a)", REAL8, SUM).on(Layout::Strided),
    Case::new("strided MAXVAL", "maxval(a)", REAL8, MAXVAL).on(Layout::Strided),
    Case::new("masked SUM", "sum(a, mask=b)", REAL8, MASKED_SUM).masked(),
    Case::new("masked MAXVAL", "maxval(a, mask=b)", REAL8, MASKED_MAXVAL).masked(),
    Case::new("SUM(a*b + 1, a > 0)", "sum(a*b + 1, mask=a > 0)", REAL8, FUSED),
    Case::new("SUM, DIM=1", "sum(a, 1)", REAL8, Emit::Dim(Fold::Sum)).on(Layout::Dim(1)),
    Case::new("SUM, DIM=2", "sum(a, 2)", REAL8, Emit::Dim(Fold::Sum)).on(Layout::Dim(2)),
    Case::new("MAXVAL, DIM=2", "maxval(a, 2)", REAL8, Emit::Dim(Fold::Maxval)).on(Layout::Dim(2)),
];
