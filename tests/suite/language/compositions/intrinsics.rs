//! The grammar's moves and intrinsics of whole arrays. Each gives nothing if it cannot give that result.

use fortlift::{Category::*, ElementType as E, Expression, Fold};

use super::grammar::{section, with};
use super::statement::{Extent, Id, Statement, listed};

impl Statement {
    pub fn movement(&mut self, ty: E, shape: &[Extent], depth: u8) -> Option<Id> {
        if self.one_in(4) {
            return Some(self.gather(ty, shape, depth));
        }
        let axis = self.rng.choice(0..shape.len())?;
        let (dim, extent, across) = (axis + 1, shape[axis], &with(shape, axis, 1, &[]));
        let like = |it: &Self, from: &[Id]| (ty, shape, it.bound(from));
        let either = |it: &mut Self, ty| {
            let (is_scalar, depth) = (it.rng.bool(), it.rng.u8(..=depth / 2));
            it.value(ty, if is_scalar { &[] } else { across }, depth)
        };
        Some(match self.rng.u8(..8) {
            0 | 1 if shape.len() == 2 => {
                let a = self.value(ty, &[shape[1], shape[0]], depth);
                self.add(like(self, &[a]), format!("transpose({a})"), move |_, t| t[a].transpose())
            }
            2 => {
                let a = self.value(ty, across, depth);
                self.add(like(self, &[a]), format!("spread({a}, {dim}, {extent})"), move |f, t| {
                    t[a].spread(dim, t.extent(f, extent))
                })
            }
            3 => {
                let (mut from, to) = (shape.to_vec(), shape.to_vec());
                from.extend(self.one_in(3).then(|| Extent(self.rng.i64(1..3), [0; 3])));
                self.rng.shuffle(&mut from);
                let kept = self.rng.usize(..from.len());
                let from = [&from[..kept], &[Extent::product(&from[kept..])]].concat();
                let a = self.value(ty, &from, depth);
                self.add(
                    like(self, &[a]),
                    format!("reshape({a}, [{}])", listed(shape)),
                    move |f, t| t[a].reshape(to.iter().map(|it| t.extent(f, *it))),
                )
            }
            4 | 5 => {
                let (a, kind) = (self.value(ty, shape, depth), self.integer());
                let by = either(self, kind);
                self.add(like(self, &[a]), format!("cshift({a}, int({by}), {dim})"), move |_, t| {
                    t[a].cshift(&t[by], dim)
                })
            }
            6 => {
                let (a, kind) = (self.value(ty, shape, depth), self.integer());
                let (by, end) = (either(self, kind), either(self, ty));
                self.add(
                    like(self, &[a, end]),
                    format!("eoshift({a}, int({by}), {end}, {dim})"),
                    move |_, t| t[a].eoshift(&t[by], &t[end], dim),
                )
            }
            7 if shape.len() == 1 && ty.category() != Logical => {
                let like = (ty, shape, self.most(shape) as f64);
                self.add(like, format!("[(i, i = 1, {extent})]"), move |f, t| {
                    Expression::indices(t.extent(f, extent)).convert(ty)
                })
            }
            _ => return None,
        })
    }

    /// Subscripts that are brought into bounds, or else are left out by a mask where they are not.
    fn gather(&mut self, ty: E, shape: &[Extent], depth: u8) -> Id {
        let count = self.pick(&[0, 1, 1, 1, 2]).min(shape.len());
        let (axis, rank) = (self.rng.usize(..=shape.len() - count), shape.len());
        let extent = self.pick(&[Extent(1, [0; 3]), Extent(3, [0; 3]), Extent(1, [0, 0, 1])]);
        let (from, kind) = (with(shape, axis, count, &[extent]), self.integer());
        let (a, i) =
            (self.value(ty, &from, depth), self.value(kind, &shape[axis..][..count], depth / 2));
        let (bounds, is_masked) = (self.nodes[a.0].lower_bounds.clone(), self.one_in(3));
        let (lower_bound, places) = (bounds[axis], format!("modulo(int({i}), {extent}) + 1"));
        let fortran = match count {
            0 => format!("{a}({})", section(from.len(), axis, &places)),
            _ => format!(
                "reshape({a}({}), [{}])",
                section(from.len(), axis, &format!("[{places}]")),
                listed(shape)
            ),
        };
        let taken = self.add((ty, shape, self.bound(&[a])), fortran, move |f, t| {
            let places = if is_masked { t[i].clone() } else { t[i].modulo(t.extent(f, extent)) };
            t[a].subscript(axis + 1, places + lower_bound)
        });
        if !is_masked {
            self.nodes[taken.0].lower_bounds = with(&bounds, axis, 1, &vec![1; count]);
            return taken;
        }
        self.nodes[taken.0].is_partial = true;
        let others =
            move || (0..rank).filter(move |it| count > 0 && !(axis..axis + count).contains(it));
        let inside = others().fold(format!("{i} >= 0 .and. {i} < {extent}"), |mask, axis| {
            format!("spread({mask}, {}, {})", axis + 1, shape[axis])
        });
        let b = self.beside(ty, shape, 0);
        self.add(
            (ty, shape, self.bound(&[a, b])),
            format!("merge({taken}, {b}, {inside})"),
            move |f, t| {
                let inside = t[i].greater(-1) & t[i].less(t.extent(f, extent));
                t[taken].merge(&t[b], others().fold(inside, |mask, axis| mask.broadcast(axis + 1)))
            },
        )
    }

    pub fn whole(&mut self, ty: E, shape: &[Extent], depth: u8) -> Option<Id> {
        let is_number = ty.category() != Logical;
        Some(match self.rng.u8(..7) {
            0 if is_number => {
                let axis = self.rng.choice(0..shape.len())?;
                let a = self.value(ty, shape, depth);
                let bound = self.bound(&[a]) * self.most(&shape[axis..=axis]) as f64;
                let id = self
                    .add((ty, shape, bound), a.to_string(), move |_, t| t[a].sum_prefix(axis + 1));
                let [here, before] = ["i", "i - 1"].map(|it| section(shape.len(), axis, it));
                self.lines.push(format!(
                    "do i = 2, {}; {id}({here}) = {id}({here}) + {id}({before}); end do",
                    shape[axis]
                ));
                id
            }
            1 if !shape.is_empty() => {
                let (a, mask) = (self.value(ty, shape, depth), self.mask(shape, depth));
                let (field, by) = (self.beside(ty, shape, depth), self.rng.i32(-2..3));
                let fortran = format!("unpack(cshift(pack({a}, {mask}), {by}), {mask}, {field})");
                self.add((ty, shape, self.bound(&[a, field])), fortran, move |_, t| {
                    let packed = t[a].pack(&t[mask]);
                    if by == 0 { packed } else { packed.cshift(by, 1) }.unpack(&t[mask], &t[field])
                })
            }
            2 if !shape.is_empty() => {
                let (size, mask) = (Extent::product(shape), self.mask(shape, depth));
                let (vector, field) =
                    (self.value(ty, &[size], depth), self.beside(ty, shape, depth));
                let fortran = format!("unpack({vector}, {mask}, {field})");
                self.add((ty, shape, self.bound(&[vector, field])), fortran, move |_, t| {
                    t[vector].unpack(&t[mask], &t[field])
                })
            }
            3 if shape.len() == 1 && self.one_in(3) => {
                let a = self.value(ty, shape, depth);
                self.add(
                    (ty, shape, self.bound(&[a])),
                    format!("pack({a}, .true.)"),
                    move |_, t| t[a].pack(true),
                )
            }
            3 if (1..=2).contains(&shape.len()) => {
                let inner = self.extent();
                let [left, right] = match *shape {
                    [rows, columns] => [vec![rows, inner], vec![inner, columns]],
                    _ if self.rng.bool() => [vec![inner], vec![inner, shape[0]]],
                    _ => [vec![shape[0], inner], vec![inner]],
                };
                let [a, b] = [left, right].map(|it| self.value(ty, &it, depth));
                let bound = 2.0 * self.bound(&[a]) * self.bound(&[b]) * self.most(&[inner]) as f64;
                self.add((ty, shape, bound), format!("matmul({a}, {b})"), move |_, t| {
                    t[a].matmul(&t[b])
                })
            }
            4.. => self.reduction(ty, shape, depth),
            _ => return None,
        })
    }

    fn reduction(&mut self, ty: E, shape: &[Extent], depth: u8) -> Id {
        use Fold::*;
        let fold = self.pick(match ty.category() {
            Logical => &[All, Any, Parity],
            Integer if ty.kind() >= 4 => {
                &[Sum, Sum, Maxval, Iparity, Count, Maxloc, Minloc, Findloc]
            }
            Integer | Real => &[Sum, Sum, Sum, Maxval, Minval],
            _ => &[Sum],
        });
        let from = match fold {
            Count | Findloc => E::LOGICAL1,
            Maxloc | Minloc => self.ordered(),
            _ => ty,
        };
        let (axis, along) = (
            self.rng.usize(..=shape.len()),
            self.shape(if shape.is_empty() { &[1, 2, 3] } else { &[1] }),
        );
        let (whole, is_along) = (
            &with(shape, axis, 0, &along),
            along.len() == 1 && (!shape.is_empty() || self.rng.bool()),
        );
        let a = self.value(from, whole, depth);
        let mask = (from.category() != Logical && self.one_in(3)).then(|| self.mask(whole, depth));
        let flat = |id: Id| if is_along { id.to_string() } else { format!("[{id}]") };
        let (sought, masked) = (
            if fold == Findloc { ", .true." } else { "" },
            mask.map(|it| format!(", mask={}", flat(it))),
        );
        let reduced = format!(
            "{fold:?}({}{sought}, dim={}{})",
            flat(a),
            axis + 1,
            masked.unwrap_or_default()
        );
        let four = format!("4{}_{}", if ty.category() == Real { ".0" } else { "" }, ty.kind());
        // An extremum of nothing is too large to compute with.
        let (fortran, bound) = match fold {
            Maxval => (format!("max({reduced}, -{four})"), self.bound(&[a])),
            Minval => (format!("min({reduced}, {four})"), self.bound(&[a])),
            _ => (reduced, 2.0 * self.bound(&[a]) * self.most(&along) as f64),
        };
        self.add((ty, shape, bound), fortran, move |_, t| {
            let mask = mask.map(|it| &t[it]);
            let reduced = if is_along {
                t[a].reduce_along(fold, axis + 1, mask)
            } else {
                t[a].reduce(fold, mask)
            };
            match fold {
                Maxval => reduced.max(-4),
                Minval => reduced.min(4),
                _ => reduced,
            }
            .convert(ty)
        })
    }
}
