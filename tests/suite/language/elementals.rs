//! Each elemental intrinsic against Flang's.

use fortlift::{ElementType as E, Expression};

use super::elsewhere::MACHINES;
use super::harness::{Group, check, check_on};
use super::operands::Numbers::*;
use crate::support::{FLANG, RUNTIME, Suite};

const REALS: &[E] = &[E::REAL4, E::REAL8];
const COMPLEX: &[E] = &[E::COMPLEX4, E::COMPLEX8];
const INTEGERS: &[E] = &[E::INTEGER1, E::INTEGER2, E::INTEGER4, E::INTEGER8, E::INTEGER16];

pub fn register(suite: &mut Suite) {
    for (name, group) in GROUPS {
        suite.add(module_path!(), name, &[FLANG, RUNTIME], || check(group));
    }
    for (name, machine) in MACHINES {
        let test =
            move || [&GROUPS[0].1, &CALLS].into_iter().try_for_each(|it| check_on(machine, it));
        suite.add(module_path!(), name, &[FLANG, RUNTIME, machine.gcc, machine.qemu], test);
    }
}

/// Each machine passes complex numbers in its own way, and its C library has last digits of its own.
const CALLS: Group = Group {
    types: &[E::COMPLEX4, E::COMPLEX8],
    numbers: &[Random],
    tolerance: 8.0,
    cases: cases! { |o|
        "sqrt(x)" => o.x.sqrt(),
        "scale(abs(x), q)" => o.x.abs().scale(&o.q),
    },
};

const GROUPS: &[(&str, Group)] = &[
    (
        "vector_functions",
        Group {
            types: REALS,
            numbers: &[Random, Corners],
            tolerance: 3.0,
            cases: cases! { |o|
                "exp(x)" => o.x.exp(),
                "log(x)" => o.x.log(),
                "log10(x)" => o.x.log10(),
                "x**y" => o.x.pow(&o.y),
                "sin(x)" => o.x.sin(),
                "cos(x)" => o.x.cos(),
                "tanh(x)" => o.x.tanh(),
                "atan2(x, y)" => o.x.atan2(&o.y),
                "erf(x)" => o.x.erf(),
                "merge(log(u), sin(y), l)" => o.u.log().merge(o.y.sin(), &o.l),
            },
        },
    ),
    (
        "library_functions",
        Group {
            types: REALS,
            numbers: &[Random, Corners],
            tolerance: 1.0,
            cases: cases! { |o|
                "tan(x)" => o.x.tan(),
                "asin(x)" => o.x.asin(),
                "acos(x)" => o.x.acos(),
                "atan(x)" => o.x.atan(),
                "sinh(x)" => o.x.sinh(),
                "cosh(x)" => o.x.cosh(),
                "asinh(x)" => o.x.asinh(),
                "acosh(x)" => o.x.acosh(),
                "atanh(x)" => o.x.atanh(),
                "erfc(x)" => o.x.erfc(),
                "gamma(x)" => o.x.gamma(),
                "log_gamma(x)" => o.x.log_gamma(),
                "hypot(x, y)" => o.x.hypot(&o.y),
                "bessel_j0(x) + bessel_j1(y)" => o.x.bessel_j0() + o.y.bessel_j1(),
                "bessel_y0(x) + bessel_y1(u)" => o.x.bessel_y0() + o.u.bessel_y1(),
                "bessel_jn(abs(q), x)" => o.x.bessel_jn(o.q.abs()),
                "bessel_yn(abs(q), u)" => o.u.bessel_yn(o.q.abs()),
            },
        },
    ),
    (
        "exact_functions_of_reals",
        Group {
            types: REALS,
            numbers: &[Random, Corners],
            tolerance: 0.0,
            cases: cases! { |o|
                "sign(x, nz)" => o.x.sign(&o.nz),
                "dim(x, y)" => o.x.dim(&o.y),
                "aint(x)" => o.x.aint(),
                "anint(x)" => o.x.anint(),
                "exponent(x)" => o.x.exponent(),
                "fraction(x)" => o.x.fraction(),
                "scale(x, q*9)" => o.x.scale(&o.q * 9),
                "set_exponent(x, q)" => o.x.set_exponent(&o.q),
                "spacing(x)" => o.x.spacing(),
                "rrspacing(x)" => o.x.rrspacing(),
                "nearest(x, nz)" => o.x.nearest(&o.nz),
                // Flang loses the shape of an array here.
                "reshape([((out_of_range(x(i, j), 0_1), i = 1, m), j = 1, n)], [m, n])" => o.x.out_of_range(E::INTEGER1),
                "reshape([((out_of_range(x(i, j), 0_8), i = 1, m), j = 1, n)], [m, n])" => o.x.out_of_range(E::INTEGER8),
                "reshape([((out_of_range(x(i, j), 0.0), i = 1, m), j = 1, n)], [m, n])" => o.x.out_of_range(E::REAL4),
                "int(x, 16)" => o.x.convert(E::INTEGER16),
                "cmplx(x, y, wp)" => o.x.cmplx(&o.y),
                "1d0 - x" => 1.0 - &o.x,
                "2/x + 3*y" => 2 / &o.x + 3 * &o.y,
                "merge(1, 0, x > y)*u" => o.x.greater(&o.y).convert(o.ty) * &o.u,
            },
        },
    ),
    (
        "remainders_and_roundings",
        Group {
            types: REALS,
            numbers: &[Exact, Random],
            tolerance: 0.0,
            cases: cases! { |o|
                "mod(x, nz) + 0.25" => o.x.remainder(&o.nz) + 0.25_f32,
                "modulo(x, nz) + 0.25" => o.x.modulo(&o.nz) + 0.25_f32,
                "nint(x/2)" => (&o.x / 2).nint(4),
                "floor(x, 8)" => o.x.floor(8),
                "ceiling(x, 2)" => o.x.ceiling(2),
                "int(x*1e30, 16)" => (&o.x * 1e30_f32).convert(E::INTEGER16),
            },
        },
    ),
    (
        "powers",
        Group {
            types: REALS,
            numbers: &[Random],
            tolerance: 24.0,
            cases: cases! { |o|
                "x**0" => o.x.pow(0),
                "x**2 + y**6" => o.x.pow(2) + o.y.pow(6),
                "x**(-3)" => o.x.pow(-3),
                "x**17" => o.x.pow(17),
                "(x/abs(x) + u/2)**q" => (&o.x / o.x.abs() + &o.u / 2).pow(&o.q),
                "3**u" => Expression::from(3).pow(&o.u),
                "erfc_scaled(x/2)" => (&o.x / 2).erfc_scaled(),
                "erfc_scaled(abs(x)*10)" => (o.x.abs() * 10).erfc_scaled(),
            },
        },
    ),
    (
        "complex_functions",
        Group {
            types: COMPLEX,
            numbers: &[Random, Corners],
            tolerance: 1.0,
            cases: cases! { |o|
                "abs(x)" => o.x.abs(),
                "aimag(x)" => o.x.aimag(),
                "conjg(x)" => o.x.conjugate(),
                "sqrt(x)" => o.x.sqrt(),
                "exp(x)" => o.x.exp(),
                "log(x)" => o.x.log(),
                "sin(x)" => o.x.sin(),
                "cos(x)" => o.x.cos(),
                "tan(x)" => o.x.tan(),
                "asin(x) + acos(y)" => o.x.asin() + o.y.acos(),
                "atan(x)" => o.x.atan(),
                "sinh(x) + cosh(y)" => o.x.sinh() + o.y.cosh(),
                "tanh(x)" => o.x.tanh(),
                "asinh(x) + acosh(y)" => o.x.asinh() + o.y.acosh(),
                "atanh(x)" => o.x.atanh(),
                "x**u" => o.x.pow(&o.u),
            },
        },
    ),
    (
        "complex_arithmetic",
        Group {
            types: COMPLEX,
            numbers: &[Random],
            tolerance: 24.0,
            cases: cases! { |o|
                "x/y" => &o.x / &o.y,
                "x*1e36/(y*1e36)" => &o.x * 1e36_f32 / (&o.y * 1e36_f32),
                "x*1e-33/(y*1e-33)" => &o.x * 1e-33_f32 / (&o.y * 1e-33_f32),
                "x/3" => &o.x / 3,
                "x**3" => o.x.pow(3),
                "(1 + u)**q" => (1 + &o.u).pow(&o.q),
            },
        },
    ),
    (
        "integer_arithmetic",
        Group {
            types: INTEGERS,
            numbers: &[Random, Corners],
            tolerance: 0.0,
            cases: cases! { |o|
                "x/nz" => &o.x / &o.nz,
                "mod(x, nz)" => o.x.remainder(&o.nz),
                "modulo(x, nz)" => o.x.modulo(&o.nz),
                "sign(x, y)" => o.x.sign(&o.y),
                "dim(x/4, y/4)" => (&o.x / 4).dim(&o.y / 4),
                "u**int(q/5, wp)" => o.u.pow((&o.q / 5).convert(o.ty)),
                "u**3 + u**(-1)" => o.u.pow(3) + o.u.pow(-1),
                "real(x) + real(y, 8)" => o.x.convert(E::REAL4) + o.y.convert(E::REAL8),
                "out_of_range(x, 0_2)" => o.x.out_of_range(E::INTEGER2),
            },
        },
    ),
    (
        "bits",
        Group {
            types: INTEGERS,
            numbers: &[Random, Corners],
            tolerance: 0.0,
            cases: cases! { |o|
                "shiftl(x, s)" => o.x.shiftl(&o.s),
                "shiftr(x, s)" => o.x.shiftr(&o.s),
                "shifta(x, s)" => o.x.shifta(&o.s),
                "ishft(x, s - t)" => o.x.ishft(&o.s - &o.t),
                "ishftc(x, sign(min(s, t + 1), q), t + 1)" => o.x.ishftc(o.s.min(&o.t + 1).sign(&o.q), &o.t + 1),
                "ibits(x, min(s, t), abs(s - t))" => o.x.ibits(o.s.min(&o.t), (&o.s - &o.t).abs()),
                "ieor(ibset(x, t), ibclr(y, t))" => o.x.ibset(&o.t) ^ o.y.ibclr(&o.t),
                "btest(x, t)" => o.x.btest(&o.t),
                "popcnt(x) + 256*poppar(y)" => o.x.popcnt() + 256 * o.y.poppar(),
                "leadz(x) + 256*trailz(y)" => o.x.leadz() + 256 * o.y.trailz(),
                "dshiftl(x, y, s)" => o.x.dshiftl(&o.y, &o.s),
                "dshiftr(x, y, s)" => o.x.dshiftr(&o.y, &o.s),
                "merge_bits(x, maskl(s, wp), maskr(t, wp))" => o.x.merge_bits(o.s.maskl(o.ty.kind()), o.t.maskr(o.ty.kind())),
                "bge(x, y) .neqv. blt(x, q)" => o.x.bge(&o.y) ^ o.x.blt(&o.q),
                "bgt(x, y) .and. ble(q, y)" => o.x.bgt(&o.y) & o.q.ble(&o.y),
            },
        },
    ),
];
