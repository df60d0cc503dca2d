//! Runs of kernels that go to the card together.
//!
//! A launch costs the driver 2.5 µs, in which the card could run two or three short kernels. Changing a node of an
//! instantiated graph costs a third of that, whatever the kernel and its arguments. So each queue keeps two graphs,
//! chains of kernels, and fills one in anew for every batch. The driver lets launches under way keep what they had.

use std::ptr;
use std::sync::Arc;

use crate::card::{Card, Grid, Stream};
use crate::driver::{DriverError, Handle, KernelNode, call};
use crate::kernels::Variant;
use crate::loading::Loader;

/// The lengths of the chains, longest first. Launching one costs as much as three kernels alone, so a long one is
/// cheapest, but the card may idle while it is filled.
const LENGTHS: [usize; 2] = [32, 8];
/// A run begins with one kernel alone and then short chains, up to this many kernels.
const WARM_UP: usize = 33;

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
    /// How many launches have come since the last flush.
    run_length: usize,
    chains: [Option<Chain>; LENGTHS.len()],
}

impl Batch {
    pub fn new(loader: &Arc<Loader>, stream: &Arc<Stream>) -> Self {
        Self {
            loader: loader.clone(),
            stream: stream.clone(),
            launches: Vec::new(),
            parameters: Vec::new(),
            run_length: 0,
            chains: Default::default(),
        }
    }

    /// Adds a launch of loaded code, and starts the batch if it is long enough.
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
        self.run_length += 1;
        let enough = match self.run_length {
            1 => 1,
            2..=WARM_UP => LENGTHS[1],
            _ => LENGTHS[0],
        };
        if self.launches.len() >= enough { self.start() } else { Ok(()) }
    }

    /// Ends the run.
    pub fn flush(&mut self) -> Result<(), DriverError> {
        self.run_length = 0;
        self.start()
    }

    pub fn clear(&mut self) {
        self.launches.clear();
        self.parameters.clear();
    }

    fn start(&mut self) -> Result<(), DriverError> {
        let outcome = self.start_each();
        self.clear();
        outcome
    }

    fn start_each(&mut self) -> Result<(), DriverError> {
        let mut done = 0;
        while done < self.launches.len() {
            done += self.start_some(done)?;
        }
        Ok(())
    }

    /// Starts as many launches from `first` on as one call can, and returns their number.
    fn start_some(&mut self, first: usize) -> Result<usize, DriverError> {
        let launches = &self.launches[first..];
        let chainable = launches.iter().take_while(|launch| !launch.grid.cooperative).count();
        let stream = &self.stream;
        let _permit = self.loader.permit_launch();
        if let Some(kind) = LENGTHS.iter().position(|&length| length <= chainable) {
            let chain = &mut self.chains[kind];
            // If the driver refuses a node, launching that kernel by itself either works or names the cause.
            *chain = fill(chain.take(), &stream.card, &launches[..LENGTHS[kind]], &self.parameters).ok();
            if let Some(chain) = chain {
                // SAFETY: both are alive.
                unsafe { call!(stream.enter(), cuGraphLaunch(chain.instance, stream.handle)) }?;
                return Ok(LENGTHS[kind]);
            }
        }
        let launch = &launches[0];
        // SAFETY: `push` has its caller's word for the length of the parameters.
        unsafe { stream.launch(launch.function, &launch.grid, self.parameters[launch.start..].as_ptr()) }?;
        Ok(1)
    }
}

/// Makes a chain of the launches, from one of that length if there is one.
fn fill(
    chain: Option<Chain>,
    card: &Arc<Card>,
    launches: &[Launch],
    parameters: &[u8],
) -> Result<Chain, DriverError> {
    let lists: Vec<_> = launches.iter().map(|launch| parameters[launch.start..].as_ptr()).collect();
    let nodes = launches.iter().zip(&lists).map(|(Launch { function, grid, .. }, list)| KernelNode {
        function: *function,
        blocks: grid.blocks,
        threads: [grid.threads, 1, 1],
        shared_bytes: grid.shared_bytes,
        parameters: list,
        unused: [0; 3],
    });
    let nodes: Vec<_> = nodes.collect();
    let code = launches.iter().map(|launch| launch.variant.clone());
    // SAFETY: each node's list holds its parameters, and outlives the call.
    unsafe {
        match chain {
            Some(chain) => chain.update(&nodes, code),
            None => Chain::new(card, &nodes, code),
        }
    }
}

/// A graph of kernels that run one after another, and its instance.
struct Chain {
    card: Arc<Card>,
    graph: Handle,
    instance: Handle,
    nodes: Vec<Handle>,
    /// Keeps alive the code that the graph's nodes name, and after it the code that the instance's nodes name now.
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
            let (previous, count) = match chain.nodes.last() {
                Some(last) => (ptr::from_ref(last), 1),
                None => (ptr::null(), 0),
            };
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
