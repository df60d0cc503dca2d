//! The packet processor over an engine with streams. It runs ahead of the engine, and waits only for a
//! dependency that nobody has promised yet. See [`crate::completions`].

use std::time::{Duration, Instant};

use softgpu_engine::{Fault, Stream};

use super::{Halt, Processor};
use crate::completions::{Completion, Timeline, Timing};
use crate::queue::packet::{Body, Packet};
use crate::signal::Patience;
use crate::{Condition, Signal, clock};

/// How often a queue with work under way looks for a fault.
const CHECK_PERIOD: Duration = Duration::from_millis(2);

impl Processor {
    /// Calls `work` with the queue's stream, if the processor runs ahead.
    pub(super) fn on_stream(
        &mut self,
        work: impl FnOnce(&mut Timeline, &mut dyn Stream) -> Result<(), Fault>,
    ) -> Result<(), Halt> {
        match (&mut self.timeline, self.engine.stream()) {
            (Some(timeline), Some(stream)) => work(timeline, stream).map_err(Halt::Fault),
            _ => Ok(()),
        }
    }

    fn is_idle(&self) -> bool {
        self.timeline.as_ref().is_none_or(Timeline::is_idle)
    }

    pub(super) fn next_packet_ahead(&mut self) -> Result<Packet, Halt> {
        if let Some(packet) = self.ready_packet() {
            return packet;
        }
        self.on_stream(|_, stream| stream.flush())?;
        let spin = self.device.spin;
        let mut patience = Patience { spin, poll: None, timeout: Some(spin) };
        loop {
            if let Some(packet) = self.await_packet(patience) {
                return packet;
            }
            self.tend()?;
            let timeout = (!self.is_idle() || self.running.is_some()).then_some(CHECK_PERIOD);
            patience = Patience { spin: Duration::ZERO, poll: None, timeout };
        }
    }

    /// What a queue does when no packet has moved for a while: it looks for faults, and tidies up once its
    /// work has ended. A fence costs the engine time, so until now none has followed kernels without a signal.
    fn tend(&mut self) -> Result<(), Halt> {
        if self.is_idle() {
            return self.drain();
        }
        self.on_stream(|timeline, stream| {
            timeline.mark(stream)?;
            stream.check()
        })
    }

    /// Waits until all earlier packets have completed.
    pub(super) fn catch_up(&mut self) -> Result<(), Halt> {
        while !self.is_idle() {
            self.tend()?;
            let start = Instant::now();
            self.device.await_completions(|| self.is_idle() || start.elapsed() > 10 * CHECK_PERIOD);
            self.require_running()?;
        }
        Ok(())
    }

    pub(super) fn process_ahead(&mut self, packet: &Packet) -> Result<(), Halt> {
        let body = packet.body().ok_or_else(|| Halt::Rejected(packet.bad_type()))?;
        let signal = match packet.completion_signal() {
            0 => None,
            handle => Some(self.own_signal("completion signal", handle)?),
        };
        let is_timed = signal.is_some() && self.queue.ring.is_profiling();
        let mut timing = if is_timed { Timing::Instant } else { Timing::None };
        match &body {
            Body::Dispatch(dispatch) => {
                if is_timed {
                    self.on_stream(Timeline::mark)?;
                    timing = Timing::From(clock::gpu_ticks());
                }
                self.dispatch(packet, dispatch)?;
            }
            barrier => self.follow_barrier(packet, barrier)?,
        }
        self.require_running()?;
        // The engine has its own copy of all that the packet says.
        self.queue.ring.release(self.index);
        let Some(signal) = signal else { return Ok(()) };
        if self.is_idle() {
            if is_timed {
                let now = clock::gpu_ticks();
                signal.stamp(now, now);
            }
            signal.decrement();
            self.device.announce(signal);
            return Ok(());
        }
        self.on_stream(|timeline, stream| {
            let fence = timeline.fence(stream)?;
            timeline.post(fence, Some(Completion { signal, timing, copy: None }));
            Ok(())
        })
    }

    fn follow_barrier(&mut self, packet: &Packet, barrier: &Body) -> Result<(), Halt> {
        // A stream cannot wait for the first of several things.
        if barrier.waits_for_any() {
            self.catch_up()?;
            return self.await_barrier(packet, barrier);
        }
        if let Some(log) = &self.device.log {
            log.barrier(&self.queue, self.index, packet, barrier);
        }
        for (handle, condition) in barrier.waits() {
            let signal = self.own_signal("dependency", handle)?;
            self.follow_signal(signal, condition)?;
        }
        Ok(())
    }

    fn follow_signal(&mut self, signal: &Signal, condition: Condition) -> Result<(), Halt> {
        let mut found = self.device.dependency(signal, condition);
        if found.is_none() {
            self.on_stream(|_, stream| stream.flush())?;
            found = self.device.await_promise(signal, condition, self.device.spin);
        }
        loop {
            if let Some(dependency) = found {
                return self.on_stream(|timeline, stream| timeline.follow(stream, dependency));
            }
            self.require_running()?;
            self.tend()?;
            found = self.device.await_promise(signal, condition, Duration::ZERO);
        }
    }
}
