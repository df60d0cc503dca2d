//! An image on each device that uses it. Only its own GPU can address a tiled image, so that is copied from device to
//! device as it is used. An image over a buffer needs just a descriptor on each.

use std::sync::Arc;

use rocclr::image::Image;
use rocclr::sync::Mutex;
use rocclr::transfer::Side;
use rocclr::{Command, MemoryCopy, Point, Stream};

use super::Memory;
use crate::prelude::*;

#[derive(Default)]
pub struct Replicas(Mutex<Vec<Replica>>);

struct Replica {
    image: Arc<Image>,
    is_current: bool,
    /// When its texels have arrived from another device.
    arrival: Option<Point>,
}

impl Replicas {
    pub fn starting_with(image: Arc<Image>) -> Self {
        Self(Mutex::new(vec![Replica { image, is_current: true, arrival: None }]))
    }
}

impl Replica {
    fn await_on(&mut self, stream: Stream) -> Result<Arc<Image>> {
        if let Some(point) = self.arrival
            && !point.is_known_reached()
        {
            stream.submit(Command::Wait(point))?;
        }
        Ok(self.image.clone())
    }
}

impl Memory {
    /// The image as the next command of `stream` is to use it.
    pub fn texels(&self, stream: Stream, writes: bool) -> Result<Arc<Image>> {
        let own = self.image()?;
        let gpu = stream.device();
        let viewed = match &self.parent {
            Some((parent, _)) if parent.image().is_ok() => Some(parent.texels(stream, writes)?),
            _ => None,
        };
        let mut replicas = own.replicas.0.lock();
        let known = replicas.iter().position(|replica| replica.image.device() == gpu);
        if known.is_none() {
            let image = match (viewed, &self.parent) {
                (Some(viewed), _) => viewed.view(own.description.format)?,
                (None, Some(_)) => {
                    Image::over(gpu, own.description, self.device_address(gpu)?, own.layout.row_pitch)?
                }
                (None, None) => self.context.allocate(|| Image::new(gpu, own.description))?,
            };
            let is_current = replicas.is_empty();
            replicas.push(Replica { image, is_current, arrival: None });
        }
        let position = known.unwrap_or(replicas.len() - 1);
        if self.parent.is_none() {
            bring_up_to_date(&mut replicas, position, stream, writes)?;
        }
        replicas[position].await_on(stream)
    }
}

fn bring_up_to_date(replicas: &mut [Replica], position: usize, stream: Stream, writes: bool) -> Result<()> {
    if !replicas[position].is_current
        && let Some(current) = replicas.iter_mut().find(|replica| replica.is_current)
    {
        let from = current.await_on(stream)?;
        let to = &mut replicas[position];
        let extent = from.description().extent_of(from.description().size);
        // SAFETY: neither end is the program's memory.
        let copy = unsafe {
            MemoryCopy::between(Side::Image(&to.image, [0; 3]), Side::Image(&from, [0; 3]), extent)
        }?;
        stream.submit(Command::Copy(&copy))?;
        to.arrival = Some(stream.point()?);
        to.is_current = true;
    }
    if writes {
        for (index, replica) in replicas.iter_mut().enumerate() {
            replica.is_current = index == position;
        }
    }
    Ok(())
}
