//! The one queue of a device. Each command waits for all before it, as on a stream of HIP or CUDA.

use super::failed;
use crate::Result;
use ash::vk;
use std::time::{Duration, Instant};

pub(super) struct Queue {
    device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
    /// Those that have been used since the queue was last idle come first.
    buffers: Vec<vk::CommandBuffer>,
    used: usize,
    is_recording: bool,
    timestamps: vk::QueryPool,
    /// The nanoseconds of a tick, and the bits that count them, which a device may have none of.
    clock: (f32, u32),
    /// While the clock runs, commands gather, so that the device does not wait for the host.
    started: Option<Instant>,
}

impl Queue {
    /// A failure leaves behind what only the end of the device frees.
    pub fn new(device: &ash::Device, family: u32, clock: (f32, u32)) -> Result<Self> {
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let timestamps = (vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP))
            .query_count(2);
        Ok(Self {
            device: device.clone(),
            queue: unsafe { device.get_device_queue(family, 0) },
            pool: unsafe { device.create_command_pool(&pool, None) }
                .map_err(failed("vkCreateCommandPool"))?,
            buffers: Vec::new(),
            used: 0,
            is_recording: false,
            timestamps: unsafe { device.create_query_pool(&timestamps, None) }
                .map_err(failed("vkCreateQueryPool"))?,
            clock,
            started: None,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.used == 0
    }

    /// Adds a command, which sees all that has been written so far.
    pub fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let buffer = self.after_all(vk::PipelineStageFlags::ALL_COMMANDS)?;
        command(&self.device, buffer);
        match self.started {
            Some(_) => Ok(()),
            None => self.submit(),
        }
    }

    fn after_all(&mut self, stages: vk::PipelineStageFlags) -> Result<vk::CommandBuffer> {
        use vk::AccessFlags as Access;
        if !self.is_recording {
            if self.used == self.buffers.len() {
                let info = (vk::CommandBufferAllocateInfo::default().command_pool(self.pool))
                    .command_buffer_count(1);
                let new = unsafe { self.device.allocate_command_buffers(&info) };
                self.buffers
                    .extend(new.map_err(failed("vkAllocateCommandBuffers"))?);
            }
            let info = vk::CommandBufferBeginInfo::default()
                .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            unsafe {
                self.device
                    .begin_command_buffer(self.buffers[self.used], &info)
            }
            .map_err(failed("vkBeginCommandBuffer"))?;
            (self.used, self.is_recording) = (self.used + 1, true);
        }
        let (buffer, all) = (
            self.buffers[self.used - 1],
            vk::PipelineStageFlags::ALL_COMMANDS,
        );
        let barrier = (vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE))
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        unsafe {
            (self.device).cmd_pipeline_barrier(
                buffer,
                all,
                stages,
                <_>::default(),
                &[barrier],
                &[],
                &[],
            )
        };
        Ok(buffer)
    }

    fn submit(&mut self) -> Result<()> {
        let buffers = [self.buffers[self.used - 1]];
        self.is_recording = false;
        unsafe {
            self.device
                .end_command_buffer(buffers[0])
                .map_err(failed("vkEndCommandBuffer"))?;
            let work = [vk::SubmitInfo::default().command_buffers(&buffers)];
            (self
                .device
                .queue_submit(self.queue, &work, vk::Fence::null()))
            .map_err(failed("vkQueueSubmit"))
        }
    }

    /// Waits for all commands. The host then sees what they have written.
    pub fn finish(&mut self) -> Result<()> {
        if self.is_idle() {
            return Ok(());
        }
        self.after_all(vk::PipelineStageFlags::HOST)?;
        self.submit()?;
        unsafe { self.device.queue_wait_idle(self.queue) }.map_err(failed("vkQueueWaitIdle"))?;
        self.used = 0;
        unsafe { self.device.reset_command_pool(self.pool, <_>::default()) }
            .map_err(failed("vkResetCommandPool"))
    }

    fn stamp(&mut self, index: u32) -> Result<()> {
        let (pool, has_clock) = (self.timestamps, self.clock.1 > 0);
        self.record(|device, buffer| unsafe {
            if has_clock {
                device.cmd_reset_query_pool(buffer, pool, index, 1);
                device.cmd_write_timestamp(
                    buffer,
                    vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                    pool,
                    index,
                );
            }
        })
    }

    pub fn start_clock(&mut self) -> Result<()> {
        self.started = Some(Instant::now());
        self.stamp(0)
    }

    /// A device with no timestamps is timed by the host's clock.
    pub fn stop_clock(&mut self) -> Result<Duration> {
        let (stamped, (period, bits)) = (self.stamp(1), self.clock);
        let started = self.started.take();
        stamped.and_then(|()| self.finish())?;
        if bits == 0 || started.is_none() {
            return Ok(started.map_or(Duration::ZERO, |it| it.elapsed()));
        }
        let (mut ticks, flags) = (
            [0u64; 2],
            vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
        );
        let outcome = unsafe {
            self.device
                .get_query_pool_results(self.timestamps, 0, &mut ticks, flags)
        };
        outcome.map_err(failed("vkGetQueryPoolResults"))?;
        let elapsed = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - bits);
        Ok(Duration::from_nanos(
            (elapsed as f64 * f64::from(period)) as u64,
        ))
    }

    /// The device is idle.
    pub fn destroy(&self) {
        unsafe {
            self.device.destroy_query_pool(self.timestamps, None);
            self.device.destroy_command_pool(self.pool, None);
        }
    }
}
