//! Numbers the states that a search has reached.
//!
//! Every action ends in a look-up here. A search has many nodes but few different tasks, so each task is stored once, with
//! a small table of its stops. Those tables stay in the processor's cache, where one table of whole nodes would not.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::task::Task;
use super::ways::Stop;

/// What a table with one stop takes, together with its place in [`Nodes::numbers`].
const SMALLEST_TABLE_BYTES: usize = 112;

/// A task in each version, and where it is. A lifted card is in no column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Node<const N: usize> {
    pub(super) stop: Stop<N>,
    pub(super) tasks: [Task; N],
}

/// A node as it is stored.
#[derive(Debug)]
struct StoredNode<const N: usize> {
    stop: Stop<N>,
    /// An index into [`Nodes::numbers`].
    tasks: u32,
}

/// The nodes of a search, numbered from 0 in the order in which they were reached.
#[derive(Debug, Default)]
pub(super) struct Nodes<const N: usize> {
    list: Vec<StoredNode<N>>,
    /// Each node's number, by its tasks and then by its stop.
    numbers: IndexMap<[Task; N], HashMap<Stop<N>, u32>, foldhash::fast::RandomState>,
}

impl<const N: usize> Nodes<N> {
    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    /// The number of a node, which is added if it is new.
    pub(super) fn number(&mut self, node: Node<N>) -> u32 {
        let slot = self.numbers.entry(node.tasks);
        let tasks = slot.index() as u32;
        *slot.or_default().entry(node.stop).or_insert_with(|| {
            self.list.push(StoredNode { stop: node.stop, tasks });
            self.list.len() as u32 - 1
        })
    }

    pub(super) fn get(&self, number: u32) -> Node<N> {
        let StoredNode { stop, tasks } = self.list[number as usize];
        Node { stop, tasks: self.numbers.keys()[tasks as usize] }
    }

    /// Roughly, the memory that the nodes take.
    pub(super) fn bytes(&self) -> usize {
        // A node is in the list, and in a table that may be half empty.
        let node_bytes = 3 * size_of::<StoredNode<N>>();
        let task_bytes = size_of::<[Task; N]>() + SMALLEST_TABLE_BYTES;
        self.list.len() * node_bytes + self.numbers.len() * task_bytes
    }
}
