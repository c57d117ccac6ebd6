//! Statements in Fortran, each with the calls that mean the same. They run in order, on one state.
//!
//! What follows a `|` is always Flang's: it defines new memory before that is printed.

use fortlift::{Bounds, Element, ElementType, Emitter, Result, Subscript};

use super::state::{State, slice};

pub type Statement = (&'static str, fn(&mut Emitter, &State) -> Result<()>);

/// `let` bindings in brackets, then the statement; `s = ...` stores `STAT`, and `l = ...` a truth.
macro_rules! statements {
    (|$f:ident, $m:ident| $($text:literal => $([$($x:ident = $value:expr),*])? {$($body:tt)*})*) => {
        &[$(($text, |$f, $m| {
            $($(let $x = $value?;)*)?
            statements!(@body $f, $m, $($body)*)
        })),*]
    };
    (@body $f:ident, $m:ident, s = $call:expr) => {{ let stat = $call?; $f.set(&$m.s, stat) }};
    (@body $f:ident, $m:ident, l = $call:expr) => {{ let truth = $call?; $m.answer($f, truth) }};
    (@body $f:ident, $m:ident, $call:expr) => { $call };
}

const CHARACTER: ElementType = ElementType::CHARACTER1;

/// These need no runtime.
pub const PLAIN: &[Statement] = statements! { |f, m|
    "l = allocated(a)" => { l = f.is_allocated(&m.a) }
    "allocate(a(-1:three)) | a = 1" => { f.allocate(&m.a).shape([Bounds::new(-1, m.three)]).emit() }
    "l = allocated(a)" => { l = f.is_allocated(&m.a) }
    "allocate(a(2), stat=s, errmsg=message)" =>
        { s = f.allocate(&m.a).shape([2]).emit_with_stat(Some(&m.message)) }
    "deallocate(a, stat=s, errmsg=brief)" => { s = f.deallocate(&m.a).emit_with_stat(Some(&m.brief)) }
    "deallocate(a, stat=s, errmsg=brief)" => { s = f.deallocate(&m.a).emit_with_stat(Some(&m.brief)) }
    "deallocate(p, stat=s, errmsg=message)" =>
        { s = f.deallocate(&m.p).emit_with_stat(Some(&m.message)) }
    "allocate(a(vast), stat=s, errmsg=message)" =>
        { s = f.allocate(&m.a).shape([m.vast]).emit_with_stat(Some(&m.message)) }
    "allocate(a(three:zero), stat=s)" =>
        { s = f.allocate(&m.a).shape([Bounds::new(m.three, m.zero)]).emit_with_stat(None) }
    "call move_alloc(a, b)" => { f.move_alloc(&m.a, &m.b).emit() }
    "allocate(a, source=v)" => { f.allocate(&m.a).source(&m.v).emit() }
    "call move_alloc(a, b, stat=s)" => { s = f.move_alloc(&m.a, &m.b).emit_with_stat(None) }
    "allocate(a(0:three), source=v(6:-3:-3))" => [x = slice(f, &m.v, [6, -3, -3])]
        { f.allocate(&m.a).shape([Bounds::new(0, m.three)]).source(&x).emit() }
    "deallocate(a)" => { f.deallocate(&m.a).emit() }
    "call move_alloc(a, b)" => { f.move_alloc(&m.a, &m.b).emit() }
    "allocate(a2(three, -1:0), source=7)" =>
        { f.allocate(&m.a2).shape([m.three.into(), Bounds::new(-1, 0)]).source(7).emit() }
    "deallocate(a2)" => { f.deallocate(&m.a2).emit() }
    "allocate(a2, source=w(4:2:-2, :))" =>
        [x = f.section(&m.w, [Subscript::triplet(4, 2, -2), Subscript::triplet(0, 3, 1)])]
        { f.allocate(&m.a2).source(&x).emit() }
    "deallocate(a2)" => { f.deallocate(&m.a2).emit() }
    "allocate(a2, mold=w) | a2 = 2" => { f.allocate(&m.a2).mold(&m.w).emit() }
    "allocate(a0, source=5)" => { f.allocate(&m.a0).source(5).emit() }
    "deallocate(a0)" => { f.deallocate(&m.a0).emit() }
    "allocate(z, source=pair(2:1:-1))" => [x = slice(f, &m.pair, [2, 1, -1])]
        { f.allocate(&m.z).source(&x).emit() }
    "allocate(pl, source=plains(1:3:2))" => [x = slice(f, &m.plains, [1, 3, 2])]
        { f.allocate(&m.pl).source(&x).emit() }
    "deallocate(pl)" => { f.deallocate(&m.pl).emit() }

    // Sizes on and off a word, and none, place the footer differently.
    "allocate(p(three), source=1)" => { f.allocate(&m.p).shape([m.three]).source(1).emit() }
    "deallocate(p)" => { f.deallocate(&m.p).emit() }
    "allocate(p(zero))" => { f.allocate(&m.p).shape([m.zero]).emit() }
    "deallocate(p)" => { f.deallocate(&m.p).emit() }
    "allocate(p2, source=w)" => { f.allocate(&m.p2).source(&m.w).emit() }
    "deallocate(p2)" => { f.deallocate(&m.p2).emit() }
    "allocate(p0) | p0 = 8" => { f.allocate(&m.p0).emit() }
    "deallocate(p0)" => { f.deallocate(&m.p0).emit() }
    "allocate(p, source=v)" => { f.allocate(&m.p).source(&m.v).emit() }
    "q => p(-3:0)" => [x = f.load(&m.p), x = slice(f, &x, [-3, 0, 1])] { f.associate(&m.q, &x) }
    "deallocate(q, stat=s, errmsg=message)" =>
        { s = f.deallocate(&m.q).emit_with_stat(Some(&m.message)) }
    "l = associated(q, p)" => { l = f.is_associated_with(&m.q, m.p) }
    "q => p" => { f.associate(&m.q, m.p) }
    "l = associated(q, p)" => { l = f.is_associated_with(&m.q, m.p) }
    "nullify(p)" => { f.nullify(&m.p) }
    "l = associated(q, p)" => { l = f.is_associated_with(&m.q, m.p) }
    "l = associated(q)" => { l = f.is_associated(&m.q) }
    "deallocate(q)" => { f.deallocate(&m.q).emit() }
    "l = associated(q, p)" => { l = f.is_associated_with(&m.q, m.p) }
    "p => v(-3:5:2)" => [x = slice(f, &m.v, [-3, 5, 2])] { f.associate(&m.p, &x) }
    "l = associated(p, v(-3:6:2))" => [x = slice(f, &m.v, [-3, 6, 2])]
        { l = f.is_associated_with(&m.p, &x) }
    "l = associated(p, v(-3:1))" => [x = slice(f, &m.v, [-3, 1, 1])]
        { l = f.is_associated_with(&m.p, &x) }
    "p => v(2:2:3)" => [x = slice(f, &m.v, [2, 2, 3])] { f.associate(&m.p, &x) }
    "l = associated(p, v(2:2))" => [x = slice(f, &m.v, [2, 2, 1])]
        { l = f.is_associated_with(&m.p, &x) }
    "p => v(2:1)" => [x = slice(f, &m.v, [2, 1, 1])] { f.associate(&m.p, &x) }
    "l = associated(p, p)" => { l = f.is_associated_with(&m.p, m.p) }
    "p => q" => { f.associate(&m.p, m.q) }
    "p2 => w" => { f.associate(&m.p2, &m.w) }
    "l = associated(p2, w)" => { l = f.is_associated_with(&m.p2, &m.w) }

    "allocate(character(three) :: c) | c(:) = 'x'" =>
        { f.allocate(&m.c).type_spec(Element::character(CHARACTER, m.three)).emit() }
    "deallocate(c)" => { f.deallocate(&m.c).emit() }
    "allocate(c, source='')" => { f.allocate(&m.c).source("").emit() }
    "allocate(cp, source='nine long')" => { f.allocate(&m.cp).source("nine long").emit() }
    "deallocate(cp)" => { f.deallocate(&m.cp).emit() }
    "cp => words(3)" => [x = f.section(&m.words, [3])] { f.associate(&m.cp, &x) }
    "allocate(cs(2), mold=words) | cs(:) = 'y'" => { f.allocate(&m.cs).shape([2]).mold(&m.words).emit() }
    "deallocate(cs)" => { f.deallocate(&m.cs).emit() }
    "allocate(cs, source=words(:)(2:4))" => [x = f.substring(&m.words, 2, 4)]
        { f.allocate(&m.cs).source(&x).emit() }
    "allocate(c7, source=cs)" => [x = f.load(&m.cs)] { f.allocate(&m.c7).source(&x).emit() }
    "deallocate(c7)" => { f.deallocate(&m.c7).emit() }
    "allocate(character(2, 4) :: wider) | wider(:) = 4_'pq'" =>
        { f.allocate(&m.wider).type_spec(Element::character(ElementType::CHARACTER4, 2)).emit() }
    "allocate(wide(2), source=wider)" => [x = f.load(&m.wider)]
        { f.allocate(&m.wide).shape([2]).source(&x).emit() }

    "allocate(u, source=words)" => { f.allocate(&m.u).source(&m.words).emit() }
    "deallocate(u)" => { f.deallocate(&m.u).emit() }
    "allocate(u(three), source=4)" => { f.allocate(&m.u).shape([m.three]).source(4).emit() }
    "allocate(up, source=u)" => [x = f.load(&m.u)] { f.allocate(&m.up).source(&x).emit() }
    "deallocate(up)" => { f.deallocate(&m.up).emit() }
    "up => v(6:1:-2)" => [x = slice(f, &m.v, [6, 1, -2])] { f.associate(&m.up, &x) }
    "call move_alloc(z, uz)" => { f.move_alloc(&m.z, &m.uz).emit() }
};

/// Flang 19 does not compare the shape of `SOURCE`, and 22 leaves the object allocated.
pub const SINCE_22: &[Statement] = statements! { |f, m|
    "allocate(b(three), source=v, stat=s) | if (allocated(b)) deallocate(b)" =>
        { s = f.allocate(&m.b).shape([m.three]).source(&m.v).emit_with_stat(None) }
};

/// Flang 19 reads past `SOURCE` in the first two, crashes in the next two, and gives `ta` the
/// extended type.
pub const WRONG_IN_19: &[&str] = &[
    "allocate(c7, source=cs)",
    "allocate(wide(2), source=wider)",
    "u = 8",
    "u = words",
    "ta = ca",
];

pub const WITH_RUNTIME: &[Statement] = statements! { |f, m|
    "a = v" => { f.assign(m.a, &m.v) }
    "a = v(6:-3:-1)" => [x = slice(f, &m.v, [6, -3, -1])] { f.assign(m.a, &x) }
    "a = a(4:-2:-3)" => [x = f.load(&m.a), x = slice(f, &x, [4, -2, -3])] { f.assign(m.a, &x) }
    "a = 9" => { f.assign(m.a, 9) }
    "a = v(1:0)" => [x = slice(f, &m.v, [1, 0, 1])] { f.assign(m.a, &x) }
    "a0 = 6" => { f.assign(m.a0, 6) }
    "v(-2:6) = v(-3:5)" => [x = slice(f, &m.v, [-2, 6, 1]), y = slice(f, &m.v, [-3, 5, 1])]
        { f.assign(&x, &y) }
    "v = v(6:-3:-1)" => [x = slice(f, &m.v, [6, -3, -1])] { f.assign(&m.v, &x) }
    "p2 = a2" => [x = f.load(&m.a2)] { f.assign(m.p2, &x) }
    "c = 'longer now'" => { f.assign(m.c, "longer now") }
    "c = c(3:5)" => [x = f.load(&m.c), x = f.substring(&x, 3, 5)] { f.assign(m.c, &x) }
    "cs = words" => { f.assign(m.cs, &m.words) }
    "c7 = words" => { f.assign(m.c7, &m.words) }
    "c7 = words(3:2:-1)" => [x = slice(f, &m.words, [3, 2, -1])] { f.assign(m.c7, &x) }
    "cs = 'of six'" => { f.assign(m.cs, "of six") }
    "cp = 'ab'" => { f.assign(m.cp, "ab") }
    "brief = 'more than seven'" => { f.assign(&m.brief, "more than seven") }
    "pl = plains" => { f.assign(m.pl, &m.plains) }

    "allocate(ta(0:1)) | ts(1)%owned = [1, 2]; es(2)%owned = [3]; es%id = [10, 20]" =>
        { f.allocate(&m.ta).shape([Bounds::new(0, 1)]).emit() }
    "ta = ts" => { f.assign(m.ta, &m.ts) }
    "deallocate(ta)" => { f.deallocate(&m.ta).emit() }
    "allocate(ta, source=ts) | ts(1)%owned = 5" => { f.allocate(&m.ta).source(&m.ts).emit() }
    "allocate(tp(three), source=ts(1))" => [x = f.section(&m.ts, [1])]
        { f.allocate(&m.tp).shape([m.three]).source(&x).emit() }
    "deallocate(tp)" => { f.deallocate(&m.tp).emit() }
    "allocate(e :: ca(2))" => { f.allocate(&m.ca).type_spec(m.e).shape([2]).emit() }
    "deallocate(ca)" => { f.deallocate(&m.ca).emit() }
    "allocate(ca(1))" => { f.allocate(&m.ca).shape([1]).emit() }
    "allocate(cb, source=es)" => { f.allocate(&m.cb).source(&m.es).emit() }
    "call move_alloc(cb, ca)" => { f.move_alloc(&m.cb, &m.ca).emit() }
    "allocate(cq, mold=ca)" => [x = f.load(&m.ca)] { f.allocate(&m.cq).mold(&x).emit() }
    "deallocate(cq)" => { f.deallocate(&m.cq).emit() }
    "cq => es" => { f.associate(&m.cq, &m.es) }
    "tp => cq" => { f.associate(&m.tp, m.cq) }
    "nullify(cq)" => { f.nullify(&m.cq) }
    "cb = es" => { f.assign(m.cb, &m.es) }
    "cb = ts" => { f.assign(m.cb, &m.ts) }
    "ts = ca" => [x = f.load(&m.ca)] { f.assign(&m.ts, &x) }
    "deallocate(ta)" => { f.deallocate(&m.ta).emit() }
    "ta = ca" => [x = f.load(&m.ca)] { f.assign(m.ta, &x) }
    "ta = ts(2:2)" => [x = slice(f, &m.ts, [2, 2, 1])] { f.assign(m.ta, &x) }
    "call move_alloc(ta, cb)" => { f.move_alloc(&m.ta, &m.cb).emit() }
    "u = es" => { f.assign(m.u, &m.es) }
    "u = 8" => { f.assign(m.u, 8) }
    "u = ts" => { f.assign(m.u, &m.ts) }
    "u = words" => { f.assign(m.u, &m.words) }
    "u = v" => { f.assign(m.u, &m.v) }
    "u = 'scalar'" => { f.assign(m.u, "scalar") }
    "u = es(2)" => [x = f.section(&m.es, [2])] { f.assign(m.u, &x) }
    "allocate(e :: u0)" => { f.allocate(&m.u0).type_spec(m.e).emit() }
    "deallocate(u0)" => { f.deallocate(&m.u0).emit() }
    "u0 = 'text'" => { f.assign(m.u0, "text") }
    "u0 = 11" => { f.assign(m.u0, 11) }
};
