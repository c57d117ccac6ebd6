//! Which object's definition each symbol of a program stands for.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use crate::compiler::analysis::{Strength, defined_twice, names};
use crate::compiler::object::{Defined, Mention, Object};
use crate::error::Result;
use crate::host::image::{Body, Data, Item};

/// An item of an object, by their positions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node {
    pub object: usize,
    pub item: usize,
}

pub struct Table<'o> {
    pub objects: &'o [Object],
    chosen: HashMap<&'o str, (Node, &'o Defined)>,
    /// A COMMON block is as large as its largest declaration.
    sizes: HashMap<&'o str, usize>,
}

impl<'o> Table<'o> {
    pub fn new(objects: &'o [Object]) -> Result<Self> {
        let mut this = Self { objects, chosen: HashMap::new(), sizes: HashMap::new() };
        for (node, new) in this.definitions().filter(|(_, it)| !it.is_internal) {
            let symbol = this.symbol(node);
            if let Some(Body::Data(data)) = &this.item(node).body {
                let largest = this.sizes.entry(symbol).or_default();
                *largest = data.size.max(*largest);
            }
            match this.chosen.entry(symbol) {
                Entry::Vacant(entry) => _ = entry.insert((node, new)),
                Entry::Occupied(mut old) if old.get().1.strength < new.strength => {
                    old.insert((node, new));
                }
                Entry::Occupied(old) if new.strength == Strength::Unique => {
                    return Err(new
                        .mention
                        .place(defined_twice(&new.mention.name, &old.get().1.unit)));
                }
                Entry::Occupied(_) => {}
            }
        }
        Ok(this)
    }

    /// All that the FIR defines, whether it is chosen or not.
    pub fn definitions(&self) -> impl Iterator<Item = (Node, &'o Defined)> + use<'o> {
        self.objects.iter().enumerate().flat_map(|(object, own)| {
            own.defined.iter().map(move |(item, defined)| (Node { object, item: *item }, defined))
        })
    }

    pub fn item(&self, node: Node) -> &'o Item {
        &self.objects[node.object].image.items[node.item]
    }

    pub fn symbol(&self, node: Node) -> &'o str {
        self.item(node).name.as_deref().unwrap_or_default()
    }

    pub fn defined(&self, node: Node) -> Option<&'o Defined> {
        self.objects[node.object].defined.get(&node.item)
    }

    /// Whether only its own object can name it.
    pub fn is_local(&self, node: Node) -> bool {
        self.item(node).body.is_some() && self.defined(node).is_none_or(|it| it.is_internal)
    }

    pub fn get(&self, symbol: &str) -> Option<(Node, &'o Defined)> {
        self.chosen.get(symbol).copied()
    }

    /// What to call an item in a message, and where its object defines or first uses it.
    pub fn mention(&self, node: Node) -> Mention {
        let (symbol, own) = (self.symbol(node), self.defined(node).map(|it| &it.mention));
        own.or(self.objects[node.object].uses.get(symbol)).cloned().unwrap_or_else(|| {
            let name =
                if symbol.starts_with("_Q") { symbol.replace('X', ".") } else { symbol.into() };
            Mention::named(name)
        })
    }

    pub fn size(&self, symbol: &str) -> usize {
        self.sizes.get(symbol).copied().unwrap_or(0)
    }

    /// The first contents of a variable that a library may name. The program's initialisation
    /// completes them.
    pub fn variable(&self, symbol: &str) -> Option<&'o Data> {
        let Some(Body::Data(data)) = &self.item(self.get(symbol)?.0).body else { return None };
        Some(data)
    }

    /// The procedures that a library may name.
    pub fn procedures(&self) -> impl Iterator<Item = &'o str> {
        let is_procedure = |symbol: &&str| *symbol != "main" && self.variable(symbol).is_none();
        self.chosen.keys().copied().filter(is_procedure)
    }

    /// The symbols that objects need and none defines, each with those objects' items.
    pub fn undefined(&self) -> BTreeMap<&'o str, Vec<Node>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (object, own) in self.objects.iter().enumerate() {
            for node in (0..own.image.items.len()).map(|item| Node { object, item }) {
                let (item, symbol) = (self.item(node), self.symbol(node));
                if item.body.is_none() && !item.is_weak && self.get(symbol).is_none() {
                    all.entry(symbol).or_default().push(node);
                }
            }
        }
        all
    }

    /// For each part of a type's description that no object has, the objects that need it.
    pub fn undescribed(&self) -> impl Iterator<Item = Vec<usize>> {
        let is_description = |nodes: &Vec<Node>| names::is_type_info(&self.mention(nodes[0]).name);
        let all = self.undefined().into_values().filter(is_description);
        all.map(|nodes| nodes.iter().map(|node| node.object).collect())
    }
}
