//! A kernel on a device, and its pipelines.

use super::{adapter::Adapter, failed};
use crate::{Error, Result, driver::Load, shader::Shader};
use ash::vk;
use loom_core::spirv::{ROOT_BYTES, SIZE_CONSTANTS};
use std::ffi::CString;

pub(super) struct Program {
    pub kernel: Load,
    pub shader: Shader,
    module: vk::ShaderModule,
    /// One for each size of workgroup that has been launched, or one for all if the code fixes it.
    pipelines: Vec<(Option<[u32; 3]>, vk::Pipeline)>,
}

impl Program {
    /// It fails unless the device has all that the code needs.
    pub fn new(
        device: &ash::Device,
        adapter: &Adapter,
        shader: Shader,
        kernel: Load,
    ) -> Result<Self> {
        let (actor, gpu) = (&kernel.actor, adapter.description());
        let lacking = adapter.lacks_for(&shader);
        if !lacking.is_empty() {
            let names = lacking.join("` and `");
            return Err(Error::Device(format!(
                "{actor} needs `{names}`, which {gpu} lacks"
            )));
        }
        let room = adapter.properties.limits.max_push_constants_size - ROOT_BYTES;
        if shader.constant_bytes > room as usize {
            let bytes = shader.constant_bytes;
            return Err(Error::Device(format!(
                "{actor} has {bytes} bytes of scalar arguments, and `maxPushConstantsSize` leaves {room} on {gpu}"
            )));
        }
        let info = vk::ShaderModuleCreateInfo::default().code(&shader.words);
        Ok(Self {
            module: unsafe { device.create_shader_module(&info, None) }
                .map_err(failed("vkCreateShaderModule"))?,
            kernel,
            shader,
            pipelines: Vec::new(),
        })
    }

    fn check_size(&self, adapter: &Adapter, invocations: u32) -> Result<()> {
        let limits = &adapter.properties.limits;
        let lanes = self
            .shader
            .subgroup_size
            .filter(|_| adapter.has_several_sizes());
        let by_subgroups =
            lanes.map(|it| it.saturating_mul(adapter.v13.max_compute_workgroup_subgroups));
        let bounds = [
            (
                limits.max_compute_work_group_invocations,
                "maxComputeWorkGroupInvocations",
            ),
            (
                limits.max_compute_work_group_size[0],
                "maxComputeWorkGroupSize",
            ),
            (
                by_subgroups.unwrap_or(u32::MAX),
                "maxComputeWorkgroupSubgroups",
            ),
        ];
        match bounds.into_iter().find(|it| invocations > it.0) {
            Some((most, name)) => Err(Error::Device(format!(
                "{} has {invocations} invocations in a workgroup, and `{name}` allows {most} on {}",
                self.kernel.actor,
                adapter.description()
            ))),
            None => Ok(()),
        }
    }

    /// The driver compiles the code on first use.
    pub fn pipeline(
        &mut self,
        (device, adapter): (&ash::Device, &Adapter),
        layout: vk::PipelineLayout,
        size: [u32; 3],
    ) -> Result<vk::Pipeline> {
        let key = Some(size).filter(|_| self.shader.local_size().is_none());
        if let Some(known) = self.pipelines.iter().find(|it| it.0 == key) {
            return Ok(known.1);
        }
        self.check_size(
            adapter,
            self.shader.local_size().unwrap_or(&size).iter().product(),
        )?;
        let name = CString::new(&*self.kernel.name).map_err(|it| Error::Input(it.to_string()))?;
        let places = SIZE_CONSTANTS.map(|it| vk::SpecializationMapEntry {
            constant_id: it,
            offset: 4 * it,
            size: 4,
        });
        let numbers = size.map(u32::to_ne_bytes);
        let constants =
            (vk::SpecializationInfo::default().map_entries(&places)).data(numbers.as_flattened());
        let mut stage = (vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE))
        .module(self.module)
        .name(&name);
        if key.is_some() {
            stage = stage.specialization_info(&constants);
        }
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(lanes) = self.shader.subgroup_size {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            // Asking would bound the subgroups of a workgroup, on a device that has no other size.
            if adapter.has_several_sizes() {
                required.required_subgroup_size = lanes;
                stage = stage.push_next(&mut required);
            }
        }
        let info = [vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout)];
        let made =
            unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &info, None) };
        let pipeline = made.map_err(|it| failed("vkCreateComputePipelines")(it.1))?[0];
        self.pipelines.push((key, pipeline));
        Ok(pipeline)
    }

    /// The device is done with it.
    pub fn destroy(&self, device: &ash::Device) {
        unsafe {
            self.pipelines
                .iter()
                .for_each(|it| device.destroy_pipeline(it.1, None));
            device.destroy_shader_module(self.module, None);
        }
    }
}
