//! Movement, and the intrinsics of whole arrays, within expressions, against Flang's.

use fortlift::{ElementType as E, Expression, Fold::*};

use super::harness::{Group, check};
use super::operands::Numbers::*;
use crate::support::{FLANG, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    for (name, group) in GROUPS {
        suite.add(module_path!(), name, &[FLANG, RUNTIME], || check(group));
    }
}

const GROUPS: &[(&str, Group)] = &[
    (
        "of_any_type",
        Group {
            types: &[E::INTEGER1, E::INTEGER16, E::COMPLEX4, E::LOGICAL2],
            numbers: &[Random],
            tolerance: 0.0,
            cases: cases! { |o|
                "transpose(x)" => o.x.transpose(),
                "merge(spread(v, 2, n), y, l)" => o.v.broadcast(2).merge(&o.y, &o.l),
                "cshift(x, d, 2)" => o.x.cshift(&o.d, 2),
                "eoshift(x, shifts, w, 1)" => o.x.eoshift(&o.shifts, &o.w, 1),
                "x(rows, :)" => o.x.subscript(1, &o.rows),
                "pack(x, keep)" => o.x.pack(&o.keep),
                "unpack(long, l, y)" => o.long.unpack(&o.l, &o.y),
            },
        },
    ),
    (
        "movement",
        Group {
            types: &[E::REAL8],
            numbers: &[Exact],
            tolerance: 0.0,
            cases: cases! { |o|
                "x*spread(w, 1, m) + spread(v, 2, n)" => &o.x * o.w.broadcast(1) + o.v.spread(2, &o.n),
                "spread(sqrt(abs(v)), 1, 3) + c" => o.v.abs().sqrt().spread(1, 3) + &o.c,
                "spread(x, 2, d)" => o.x.spread(2, &o.d),
                "spread(c, 1, m)" => o.c.spread(1, &o.m),
                "transpose(transpose(x) + spread(w, 2, m)) - y" => (o.x.transpose() + o.w.broadcast(2)).transpose() - &o.y,
                "reshape(x + y, [n, m])" => (&o.x + &o.y).reshape([&o.n, &o.m]),
                "reshape(x, [m*n])*2" => o.x.reshape([&o.m * &o.n]) * 2,
                "reshape(transpose(x), [m, 1, n])" => o.x.transpose().reshape([o.m.clone(), 1.into(), o.n.clone()]),
                "x + reshape(cshift(long, 2), [m, n])" => &o.x + o.long.cshift(2, 1).reshape([&o.m, &o.n]),
                "cshift(x, 1, 1) + cshift(x, -1, 1) + cshift(x, 1, 2) + cshift(x, -1, 2) - 4*x" => o.x.cshift(1, 1) + o.x.cshift(-1, 1) + o.x.cshift(1, 2) + o.x.cshift(-1, 2) - 4 * &o.x,
                "cshift(cshift(x, d, 1) + y, 5, 1)" => (o.x.cshift(&o.d, 1) + &o.y).cshift(5, 1),
                "cshift(transpose(x), d, 1)" => o.x.transpose().cshift(&o.d, 1),
                "cshift(x, shifts, 1)" => o.x.cshift(&o.shifts, 1),
                "x + spread(cshift(w, d), 1, m)" => &o.x + o.w.cshift(&o.d, 1).broadcast(1),
                "eoshift(x, d, c, 1) - eoshift(y, -1, dim=2)" => o.x.eoshift(&o.d, &o.c, 1) - o.y.eoshift(-1, 0, 2),
                "eoshift(v, huge(0_8))" => o.v.eoshift(i64::MAX, 0, 1),
                "x*spread([(i, i = 1, n)], 1, m)" => &o.x * Expression::indices(&o.n).broadcast(1),
                "cshift([(int(i, 8), i = 1, m)], d)" => Expression::indices(&o.m).cshift(&o.d, 1),
                "x(rows, columns)" => o.x.subscript(1, &o.rows).subscript(2, &o.columns),
                "v(rows)*w(columns)" => o.v.subscript(1, &o.rows) * o.w.subscript(1, &o.columns),
                "cshift(x(:, columns) + 1, 1, 2)" => (&o.x + 1).subscript(2, &o.columns).cshift(1, 2),
                "reshape(long(pack(t/64 + s/64 + 1, .true.)), [m, n])" => o.long.subscript(1, &o.t / 64 + &o.s / 64 + 1),
                "long(2)" => o.long.subscript(1, 2),
                "merge(q/merge(cshift(q, 1, 2), 1, cshift(q, 1, 2) /= 0), 0, cshift(q, 1, 2) /= 0)" => (&o.q / o.q.cshift(1, 2)).merge(0, o.q.cshift(1, 2).not_equal(0)),
            },
        },
    ),
    (
        "whole_arrays",
        Group {
            types: &[E::REAL4, E::INTEGER8],
            numbers: &[Exact],
            tolerance: 0.0,
            cases: cases! { |o|
                "x - sum(y)" => &o.x - o.y.reduce(Sum, None),
                "x - spread(maxval(x + y, 2), 2, n)" => &o.x - (&o.x + &o.y).reduce_along(Maxval, 2, None).broadcast(2),
                "sum(x*y, 1, mask=l)" => (&o.x * &o.y).reduce_along(Sum, 1, Some(&o.l)),
                "sum(x*cshift(x, 1, 2), 2) + v" => (&o.x * o.x.cshift(1, 2)).reduce_along(Sum, 2, None) + &o.v,
                "sum(sum(x, 1), 1) + count(x > c)" => o.x.reduce_along(Sum, 1, None).reduce_along(Sum, 1, None) + o.x.greater(&o.c).reduce(Count, None),
                "sum(spread(1, 1, m))" => Expression::from(1).spread(1, &o.m).reduce(Sum, None),
                "maxloc(x*y, 1, kind=8)" => (&o.x * &o.y).reduce_along(Maxloc, 1, None),
                "minloc(x, 2, mask=keep, kind=8)" => o.x.reduce_along(Minloc, 2, Some(&o.keep)),
                "findloc(pack(x > 2, .true.), .true., 1, kind=8)" => o.x.greater(2).reduce(Findloc, None),
                "any(l, 1) .and. all(keep .or. l)" => o.l.reduce_along(Any, 1, None) & (&o.keep | &o.l).reduce(All, None),
                "minloc(sum((spread(x, 3, m) - spread(spread(v, 1, n), 1, m))**2, 1), 2, kind=8)" =>
                    (o.x.broadcast(3) - o.v.broadcast(1).broadcast(1)).pow(2).reduce_along(Sum, 1, None).reduce_along(Minloc, 2, None),
                "[(sum(v(:i)), i = 1, m)]" => o.v.sum_prefix(1),
                "reshape([((sum(x(:i, j) + 1), i = 1, m), j = 1, n)], [m, n])" => (&o.x + 1).sum_prefix(1),
                "reshape([((sum(x(i, :j)), i = 1, m), j = 1, n)], [m, n])" => o.x.sum_prefix(2),
                "pack(x*2, x > y)" => (&o.x * 2).pack(o.x.greater(&o.y)),
                "size(pack(x, l), kind=8) + sum(pack(y, keep))" => o.x.pack(&o.l).size(1) + o.y.pack(&o.keep).reduce(Sum, None),
                "unpack(pack(x, l) + 1, l, c)" => (o.x.pack(&o.l) + 1).unpack(&o.l, &o.c),
                "matmul(x, transpose(y)) + 1" => o.x.matmul(o.y.transpose()) + 1,
                "matmul(transpose(x + 1), q) + 0" => (&o.x + 1).transpose().matmul(&o.q) + 0,
                "matmul(x, w) + v" => o.x.matmul(&o.w) + &o.v,
                "matmul(v, x) + 0" => o.v.matmul(&o.x) + 0,
                "matmul(transpose(l), keep)" => o.l.transpose().matmul(&o.keep),
            },
        },
    ),
];
