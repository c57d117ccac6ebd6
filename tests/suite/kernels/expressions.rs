//! Element expressions against the same statements compiled by flang.

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value};
use fortlift::host::Jit;
use fortlift::{ElementType, Emitter, Expression, Fold, Index, Result, Subscript, View};

use super::case::{Array, Number, is_floating, size};
use crate::support::{FLANG, GCC, Outcome, RUNTIME, Suite, jit::flang_library};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, GCC, RUNTIME]: statements_match_flang);
}

const LENGTH: usize = 96;
/// The components of one derived type, with the strictest alignment first.
const ARRAYS: [(char, ElementType); 12] = [
    ('w', ElementType::INTEGER16),
    ('z', ElementType::COMPLEX8),
    ('d', ElementType::REAL8),
    ('e', ElementType::REAL8),
    ('k', ElementType::INTEGER8),
    ('c', ElementType::COMPLEX4),
    ('x', ElementType::REAL4),
    ('i', ElementType::INTEGER4),
    ('l', ElementType::LOGICAL4),
    ('h', ElementType::INTEGER2),
    ('b', ElementType::INTEGER1),
    ('q', ElementType::LOGICAL1),
];

/// The first `n` elements of each array.
struct Scope<'s, 'a, 'f> {
    f: &'s mut Emitter<'a, 'f>,
    views: Vec<View>,
    n: Value,
}

impl Scope<'_, '_, '_> {
    fn view(&self, name: char) -> View {
        self.views[ARRAYS.iter().position(|(known, _)| *known == name).unwrap()].clone()
    }

    fn of(&self, name: char) -> Expression {
        (&self.view(name)).into()
    }

    fn assign(&mut self, name: char, value: Expression) -> Result<()> {
        self.f.assign_elements(&self.view(name), &value)
    }

    fn reduce(
        &mut self,
        name: char,
        fold: Fold,
        value: Expression,
        mask: Option<Expression>,
    ) -> Result<()> {
        let total = self.f.reduce_elements(fold, &value, mask.as_ref())?;
        self.assign(name, total.into())
    }

    fn part(
        &mut self,
        name: char,
        first: impl Into<Index>,
        last: impl Into<Index>,
        step: i64,
    ) -> Result<View> {
        self.f.section(&self.view(name), [Subscript::triplet(first, last, step)])
    }

    /// Of `n/4` rows and 4 columns.
    fn matrix(&mut self, name: char) -> Result<Expression> {
        let view = self.view(name);
        let (base, rows) = (self.f.address(&view)?, self.f.ins().ushr_imm_u(self.n, 2));
        Ok((&self.f.embox(base, view.ty(), [Index::from(rows), 4.into()])?).into())
    }
}

type Statement = (&'static str, fn(&mut Scope) -> Result<()>);

const STATEMENTS: &[Statement] = &[
    ("d = d*e + x", |s| s.assign('d', s.of('d') * s.of('e') + s.of('x'))),
    ("x = sqrt(abs(x)) / 4 - i", |s| s.assign('x', s.of('x').abs().sqrt() / 4 - s.of('i'))),
    ("d = i*0.5d0 + b", |s| s.assign('d', s.of('i') * 0.5 + s.of('b'))),
    ("i = d*2.5d0", |s| s.assign('i', s.of('d') * 2.5)),
    ("x = d/3", |s| s.assign('x', s.of('d') / 3)),
    ("k = max(h, b) * min(i, 3) - abs(k)", |s| {
        s.assign('k', s.of('h').max(s.of('b')) * s.of('i').min(3) - s.of('k').abs())
    }),
    ("b = b*b + h/2", |s| s.assign('b', s.of('b') * s.of('b') + s.of('h') / 2)),
    ("h = ieor(iand(h, int(b, 2)), not(h))", |s| {
        s.assign('h', (s.of('h') & s.of('b')) ^ !s.of('h'))
    }),
    ("w = merge(w, -w*k, w > -w*k)", |s| {
        let other = -s.of('w') * s.of('k');
        s.assign('w', s.of('w').merge(&other, s.of('w').greater(&other)))
    }),
    ("z = conjg(z)*c + d + 400", |s| {
        s.assign('z', s.of('z').conjugate() * s.of('c') + s.of('d') + 400)
    }),
    ("c = merge(c, cmplx(x), q)", |s| s.assign('c', s.of('c').merge(s.of('x'), s.of('q')))),
    ("e = z", |s| s.assign('e', s.of('z'))),
    ("q = d <= e .or. .not. l", |s| s.assign('q', s.of('d').less_or_equal(s.of('e')) | !s.of('l'))),
    ("l = (b >= 0 .eqv. q) .neqv. c == z", |s| {
        s.assign('l', s.of('b').greater_or_equal(0).equal(s.of('q')) ^ s.of('c').equal(s.of('z')))
    }),
    ("where (i /= 0) k = k/i", |s| {
        s.assign('k', (s.of('k') / s.of('i')).merge(s.of('k'), !s.of('i').equal(0)))
    }),
    ("l = .true.", |s| s.assign('l', true.into())),
    ("e = sum(d*e + x, mask=d > 0)", |s| {
        s.reduce('e', Fold::Sum, s.of('d') * s.of('e') + s.of('x'), Some(s.of('d').greater(0)))
    }),
    ("d = maxval(abs(d - e), mask=q)", |s| {
        s.reduce('d', Fold::Maxval, (s.of('d') - s.of('e')).abs(), Some(s.of('q')))
    }),
    ("i = sum(merge(i, 7, l))", |s| s.reduce('i', Fold::Sum, s.of('i').merge(7, s.of('l')), None)),
    ("k = count(x < d .and. l)", |s| {
        s.reduce('k', Fold::Count, s.of('x').less(s.of('d')) & s.of('l'), None)
    }),
    ("q = all(h + b < 17)", |s| s.reduce('q', Fold::All, (s.of('h') + s.of('b')).less(17), None)),
    // The rest overlap.
    ("d = d(n:1:-1) + d", |s| {
        let reversed = s.part('d', s.n, 1, -1)?;
        s.assign('d', Expression::from(&reversed) + s.of('d'))
    }),
    ("i(2:n) = i(1:n-1)", |s| {
        let before = s.f.ins().iadd_imm_s(s.n, -1);
        let (to, from) = (s.part('i', 2, s.n, 1)?, s.part('i', 1, before, 1)?);
        s.f.assign_elements(&to, &(&from).into())
    }),
    ("x = x/4 + v%x(1)", |s| {
        let first = s.f.section(&s.view('x'), [Subscript::index(1)])?;
        s.assign('x', s.of('x') / 4 + &first)
    }),
    ("if (n > 3) e(4:1:-1) = sum(reshape(d, [n/4, 4_8]) * reshape(e, [n/4, 4_8]), 1)", |s| {
        let (to, value) = (s.part('e', 4, 1, -1)?, s.matrix('d')? * s.matrix('e')?);
        s.f.reduce_elements_into(&to, Fold::Sum, &value, 1, None)
    }),
    ("d(1:n/4) = minval(reshape(d, [n/4, 4_8]), 2, reshape(l, [n/4, 4_8]))", |s| {
        let rows = s.f.ins().ushr_imm_u(s.n, 2);
        let (to, value, mask) = (s.part('d', 1, rows, 1)?, s.matrix('d')?, s.matrix('l')?);
        s.f.reduce_elements_into(&to, Fold::Minval, &value, 2, Some(&mask))
    }),
];

fn source() -> String {
    let components = ARRAYS.map(|(name, ty)| format!("{ty} :: {name}({LENGTH})\n")).concat();
    let names = ARRAYS.map(|(name, _)| format!("{name} => v%{name}(1:n)")).join(", &\n");
    let procedures = STATEMENTS.iter().enumerate().map(|(number, (statement, _))| {
        format!(
            "subroutine s{number}(v, n)\ntype t\nsequence\n{components}end type\ntype(t) :: v\n\
             integer(8), value :: n\nassociate({names})\n{statement}\nend associate\nend\n"
        )
    });
    procedures.collect()
}

/// Small whole numbers, so that no order of operations rounds.
fn data(rng: &mut Rng) -> Vec<u128> {
    let bytes = ARRAYS.iter().flat_map(|(_, ty)| {
        let element = || match ty.category() {
            fortlift::Category::Logical => Number::whole(rng.bool().into()),
            _ if is_floating(*ty) => Number(0, rng.i8(-9..10).into(), rng.i8(1..3).into()),
            _ => Number::whole(rng.i128(-9..10)),
        };
        Array::new(*ty, &[LENGTH], element).image(false).0
    });
    bytes.collect::<Vec<_>>().as_chunks().0.iter().map(|word| u128::from_ne_bytes(*word)).collect()
}

fn statements_match_flang() -> Outcome {
    let (library, rng) = (flang_library(&source())?, &mut Rng::with_seed(20));
    for (bits, level) in
        super::widths().into_iter().map(|bits| (bits, "speed")).chain([(128, "none")])
    {
        let mut jit =
            Jit::with_flags(&[("opt_level", level)])?.configure(|it| it.with_vector_bits(bits));
        for (number, (statement, emit)) in STATEMENTS.iter().enumerate() {
            let name = format!("s{number}_");
            let id =
                jit.define(&name, &Prototype::new([CType::Pointer, CType::I64]), |f, given| {
                    let (mut base, n, mut views) =
                        (given[0].scalar()?, given[1].scalar()?, Vec::new());
                    for (_, ty) in ARRAYS {
                        views.push(f.embox(base, ty, [n])?);
                        base = f.ins().iadd_imm_u(base, (LENGTH * size(ty)) as i64);
                    }
                    emit(&mut Scope { f, views, n }).map(|()| None)
                });
            let ours = jit.function::<fn(*mut u128, i64)>(
                id.map_err(|error| format!("{statement}: {error}"))?,
            )?;
            let theirs = library.symbol(&name).ok_or("flang left out a procedure")?;
            let least = if statement.starts_with("if (n > 3)") { 4 } else { 0 };
            for n in (least..20).chain([33, 63, 64, 95]) {
                let mut expected = data(rng);
                let mut actual = expected.clone();
                // SAFETY: both take the derived type, and at most its arrays' length.
                unsafe {
                    std::mem::transmute::<*const u8, extern "C" fn(*mut u128, i64)>(theirs)(
                        expected.as_mut_ptr(),
                        n,
                    );
                    ours.call(actual.as_mut_ptr(), n);
                }
                let differs = expected.iter().zip(&actual).position(|(a, b)| a != b);
                let words = differs.map(|word| (word, expected[word], actual[word]));
                assert!(
                    differs.is_none(),
                    "{statement}, n = {n}, {bits} bits, {level}: {words:x?}"
                );
            }
        }
    }
    Ok(())
}
