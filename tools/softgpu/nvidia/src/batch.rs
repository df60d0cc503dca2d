//! Runs of kernels that go to the card together.
//!
//! A launch costs the driver 2.5 µs, in which the card could run two or three short kernels. Changing a node of an
//! instantiated graph costs a third of that, whatever the kernel and its arguments. So each queue keeps one graph, a
//! chain of kernels, and fills it in anew for every batch. The driver lets launches under way keep what they had.

use std::ptr;
use std::sync::Arc;

use crate::card::{Card, Grid, Stream};
use crate::driver::{DriverError, Handle, KernelNode, call};
use crate::kernels::Variant;
use crate::loading::Loader;

/// Longer chains gain little, and their first kernel waits longer for the last.
const CHAIN_LENGTH: usize = 16;

struct Launch {
    variant: Arc<Variant>,
    function: Handle,
    grid: Grid,
    /// Where its parameters begin in [`Batch::parameters`].
    start: usize,
}

/// The launches that a stream has yet to get.
pub struct Batch {
    loader: Arc<Loader>,
    stream: Arc<Stream>,
    launches: Vec<Launch>,
    parameters: Vec<u8>,
    chain: Option<Chain>,
}

impl Batch {
    pub fn new(loader: &Arc<Loader>, stream: &Arc<Stream>) -> Self {
        Self {
            loader: loader.clone(),
            stream: stream.clone(),
            launches: Vec::new(),
            parameters: Vec::new(),
            chain: None,
        }
    }

    /// Adds a launch of loaded code, and starts the batch if that fills it.
    ///
    /// # Safety
    /// `parameters` must be as long as the kernel declares.
    pub unsafe fn push(
        &mut self,
        variant: &Arc<Variant>,
        grid: Grid,
        parameters: &[u8],
    ) -> Result<(), DriverError> {
        let function = variant.code.function().expect("the code is loaded");
        self.launches.push(Launch { variant: variant.clone(), function, grid, start: self.parameters.len() });
        self.parameters.extend_from_slice(parameters);
        if self.launches.len() == CHAIN_LENGTH { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<(), DriverError> {
        if self.launches.is_empty() {
            return Ok(());
        }
        let outcome = self.start();
        self.clear();
        outcome
    }

    pub fn clear(&mut self) {
        self.launches.clear();
        self.parameters.clear();
    }

    fn start(&mut self) -> Result<(), DriverError> {
        let is_chain =
            self.launches.len() == CHAIN_LENGTH && !self.launches.iter().any(|it| it.grid.cooperative);
        if is_chain {
            // If the driver refuses a node, launching that kernel by itself either works or names the cause.
            self.chain = self.fill_chain().ok();
        }
        let stream = &self.stream;
        let _permit = self.loader.permit_launch();
        if is_chain && let Some(chain) = &self.chain {
            // SAFETY: both are alive.
            return unsafe { call!(stream.enter(), cuGraphLaunch(chain.instance, stream.handle)) };
        }
        for launch in &self.launches {
            let parameters = self.parameters[launch.start..].as_ptr();
            // SAFETY: `push` has its caller's word for their length.
            unsafe { stream.launch(launch.function, &launch.grid, parameters) }?;
        }
        Ok(())
    }

    fn fill_chain(&mut self) -> Result<Chain, DriverError> {
        let lists: [_; CHAIN_LENGTH] =
            std::array::from_fn(|index| self.parameters[self.launches[index].start..].as_ptr());
        let nodes: [_; CHAIN_LENGTH] = std::array::from_fn(|index| {
            let Launch { function, grid, .. } = &self.launches[index];
            KernelNode {
                function: *function,
                blocks: grid.blocks,
                threads: [grid.threads, 1, 1],
                shared_bytes: grid.shared_bytes,
                parameters: &lists[index],
                unused: [0; 3],
            }
        });
        let variants = self.launches.iter().map(|launch| launch.variant.clone());
        // SAFETY: each node's list holds its parameters, and outlives the call.
        unsafe {
            match self.chain.take() {
                Some(chain) => chain.update(&nodes, variants),
                None => Chain::new(&self.stream.card, &nodes, variants),
            }
        }
    }
}

/// A graph of kernels that run one after another, and its instance.
struct Chain {
    card: Arc<Card>,
    graph: Handle,
    instance: Handle,
    nodes: Vec<Handle>,
    /// The code that the graph's nodes name, and then that of the instance's.
    code: Vec<Arc<Variant>>,
}

impl Chain {
    /// # Safety
    /// Each node must point to a list of its kernel's parameters.
    unsafe fn new(
        card: &Arc<Card>,
        nodes: &[KernelNode],
        code: impl Iterator<Item = Arc<Variant>>,
    ) -> Result<Self, DriverError> {
        let driver = card.enter();
        let mut graph = Handle::NULL;
        // SAFETY: `graph` is writable.
        unsafe { call!(driver, cuGraphCreate(&mut graph, 0)) }?;
        let code = code.collect();
        let mut chain = Self { card: card.clone(), graph, instance: Handle::NULL, nodes: Vec::new(), code };
        for node in nodes {
            let (previous, count) = chain.nodes.last().map_or((ptr::null(), 0), |it| (ptr::from_ref(it), 1));
            let mut added = Handle::NULL;
            // SAFETY: the caller vouches for the node, and the one before it is in this graph.
            unsafe { call!(driver, cuGraphAddKernelNode_v2(&mut added, graph, previous, count, node)) }?;
            chain.nodes.push(added);
        }
        // SAFETY: the graph is alive, and the handle is writable.
        unsafe { call!(driver, cuGraphInstantiateWithFlags(&mut chain.instance, graph, 0)) }?;
        Ok(chain)
    }

    /// # Safety
    /// As for [`Self::new`].
    unsafe fn update(
        mut self,
        nodes: &[KernelNode],
        code: impl Iterator<Item = Arc<Variant>>,
    ) -> Result<Self, DriverError> {
        let driver = self.card.enter();
        for (&handle, node) in self.nodes.iter().zip(nodes) {
            // SAFETY: the handle is one of the instance's graph, and the caller vouches for the node.
            unsafe { call!(driver, cuGraphExecKernelNodeSetParams_v2(self.instance, handle, node)) }?;
        }
        self.code.truncate(self.nodes.len());
        self.code.extend(code);
        Ok(self)
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        let driver = self.card.enter();
        // SAFETY: we own both. The driver refuses a null instance, and lets launches under way finish.
        unsafe {
            let _ = (driver.cuGraphExecDestroy)(self.instance);
            let _ = (driver.cuGraphDestroy)(self.graph);
        }
    }
}
