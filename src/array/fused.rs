//! What one nest of loops computes. A node is computed once for each way in which it has been moved.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::elemental::Elemental;
use super::expression::{Expression, Identity, Term, require_size};
use super::movement::Move;
use crate::error::Result;

/// A node at one place. Its operands are earlier instances.
pub(super) struct Instance<'e> {
    pub node: &'e Expression,
    pub context: Context,
    pub operands: SmallVec<[usize; 3]>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Context {
    /// With none, its axes are the nest's own, or it has none.
    pub scope: Option<usize>,
    /// With none, it is wanted everywhere, or calls nothing of the user's.
    pub guard: Option<usize>,
}

/// The axes of one operand of a move.
pub(super) struct Scope<'e> {
    pub parent: Option<usize>,
    pub node: &'e Expression,
    pub movement: Move,
    /// For the array, the instance of the amount or of the subscripts that come before it.
    pub first: Option<usize>,
    /// Whether its elements may have to be gathered.
    pub is_indirect: bool,
    /// Whether subscripts choose its elements, which may be few of many.
    pub is_subscripted: bool,
}

/// Where its parent holds, and a mask has that value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Guard {
    pub parent: Option<usize>,
    pub mask: usize,
    pub is_true: bool,
}

#[derive(Default)]
pub(super) struct Fused<'e> {
    pub instances: Vec<Instance<'e>>,
    pub scopes: Vec<Scope<'e>>,
    pub guards: Vec<Guard>,
    pub values: Vec<usize>,
    pub mask: Option<usize>,
    known: HashMap<(Identity, Context), usize>,
    known_scopes: HashMap<(Identity, Option<usize>, usize), usize>,
    known_guards: HashMap<Guard, usize>,
    counted: usize,
}

/// The operands that a node's own loop computes.
fn fused_operands(node: &Expression) -> &[Expression] {
    match node.term() {
        Term::Whole(_) | Term::Indices => &[],
        Term::Move(Move::Spread { .. } | Move::Reshape) => {
            &node.operands()[node.operands().len() - 1..]
        }
        _ => node.operands(),
    }
}

impl<'e> Fused<'e> {
    /// The values are wanted only where the mask is true.
    pub fn new(values: &[&'e Expression], mask: Option<&'e Expression>) -> Result<Self> {
        let mut fused = Self::default();
        fused.mask = mask.map(|mask| fused.expand(mask, Context::default())).transpose()?;
        let guard = fused.mask.map(|mask| fused.guard(Guard { parent: None, mask, is_true: true }));
        let expand = |value: &&'e Expression| fused.expand(value, Context { scope: None, guard });
        fused.values = values.iter().map(expand).collect::<Result<_>>()?;
        Ok(fused)
    }

    pub fn counted(&self) -> usize {
        self.counted
    }

    pub fn shifts(&self) -> bool {
        self.scopes.iter().any(|scope| matches!(scope.movement, Move::Shift { .. }))
    }

    /// With a stack of its own, for any depth.
    fn expand(&mut self, root: &'e Expression, context: Context) -> Result<usize> {
        let (mut path, mut next) = (Vec::<Instance>::new(), Some((root, context)));
        loop {
            let found = match next {
                Some((node, Context { scope, guard })) => {
                    let context = Context {
                        scope: scope.filter(|_| node.rank() > 0),
                        guard: guard.filter(|_| node.traits().calls),
                    };
                    let found = self.find(node, context);
                    path.extend(found.is_none().then(|| Instance {
                        node,
                        context,
                        operands: SmallVec::new(),
                    }));
                    found
                }
                None => path.pop().map(|instance| self.add(instance)).transpose()?,
            };
            let Some(user) = path.last_mut() else { return Ok(found.unwrap_or(0)) };
            user.operands.extend(found);
            let operand = fused_operands(user.node).get(user.operands.len());
            next = operand.map(|operand| (operand, self.context_of_next(user)));
        }
    }

    /// What has been computed everywhere, or under the enclosing guard, serves under this one too.
    fn find(&self, node: &Expression, context: Context) -> Option<usize> {
        let guards = [context.guard, context.guard.and_then(|it| self.guards[it].parent), None];
        let mut guards = guards.into_iter().take(if context.guard.is_some() { 3 } else { 1 });
        guards.find_map(|guard| {
            self.known.get(&(node.identity(), Context { guard, ..context })).copied()
        })
    }

    fn add(&mut self, instance: Instance<'e>) -> Result<usize> {
        self.counted += usize::from(instance.node.is_counted());
        require_size(self.counted, self.instances.len())?;
        self.known.insert((instance.node.identity(), instance.context), self.instances.len());
        self.instances.push(instance);
        Ok(self.instances.len() - 1)
    }

    fn context_of_next(&mut self, user: &Instance<'e>) -> Context {
        let Instance { node, context, .. } = *user;
        let (place, first) = (user.operands.len(), user.operands.first().copied());
        match (node.term(), first) {
            (Term::Apply(Elemental::Merge), Some(mask)) if node.traits().calls => {
                let guard = self.guard(Guard { parent: context.guard, mask, is_true: place == 1 });
                Context { guard: Some(guard), ..context }
            }
            (Term::Move(movement), _) => {
                let (parent, movement) = (context.scope, *movement);
                let scope = self
                    .known_scopes
                    .entry((node.identity(), parent, first.map_or(0, |it| it + 1)))
                    .or_insert_with(|| {
                        let outer = parent.map(|it| &self.scopes[it]);
                        let is_indirect = first.is_some() || outer.is_some_and(|it| it.is_indirect);
                        let is_subscripted = first.is_some()
                            && matches!(movement, Move::Subscript { .. })
                            || outer.is_some_and(|it| it.is_subscripted);
                        self.scopes.push(Scope {
                            parent,
                            node,
                            movement,
                            first,
                            is_indirect,
                            is_subscripted,
                        });
                        self.scopes.len() - 1
                    });
                Context { scope: Some(*scope), ..context }
            }
            _ => context,
        }
    }

    fn guard(&mut self, guard: Guard) -> usize {
        *self.known_guards.entry(guard).or_insert_with(|| {
            self.guards.push(guard);
            self.guards.len() - 1
        })
    }
}
