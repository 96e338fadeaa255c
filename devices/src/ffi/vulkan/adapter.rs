//! A physical device: what it offers, and which of Loom's facts follow from that.

use super::failed;
use crate::{Error, Result, ffi::library::Library, shader::Shader};
use ash::{ext, khr, vk};
use loom_processors::vulkan::{Elements, Fact};
use rspirv::spirv::{Capability, ExecutionMode};
use std::{ffi::CStr, mem};

/// Names the library to load in the place of the system's loader.
const LIBRARY_VARIABLE: &str = "LOOM_VULKAN_LIBRARY";
const LIBRARY_NAME: &str = "libvulkan.so.1";

fn no_device(reason: &str) -> Error {
    Error::Device(format!(
        "no Vulkan device: {reason}; the `cpu` device needs none"
    ))
}

pub(super) struct Instance {
    entry: ash::Entry,
    pub calls: ash::Instance,
}

/// The features that Loom's code may use. The device gets each one that it has.
#[derive(Clone, Copy, Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
}

/// Those of the last four members of [`Features`].
const EXTENSIONS: [&CStr; 4] = [
    khr::shader_maximal_reconvergence::NAME,
    khr::workgroup_memory_explicit_layout::NAME,
    ext::shader_atomic_float::NAME,
    khr::cooperative_matrix::NAME,
];

pub(super) struct Adapter {
    pub handle: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    features: Features,
    has_extensions: [bool; 4],
    matrices: Vec<vk::CooperativeMatrixPropertiesKHR<'static>>,
}

impl Features {
    fn chain(&mut self, has_extensions: [bool; 4]) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = (vk::PhysicalDeviceFeatures2::default().features(self.core))
            .push_next(&mut self.v11)
            .push_next(&mut self.v12)
            .push_next(&mut self.v13);
        let optional: [&mut dyn vk::ExtendsPhysicalDeviceFeatures2; 4] = [
            &mut self.reconvergence,
            &mut self.layout,
            &mut self.atomics,
            &mut self.matrices,
        ];
        for (features, _) in optional.into_iter().zip(has_extensions).filter(|it| it.1) {
            chain = chain.push_next(features);
        }
        chain
    }

    /// With none that code does not use, since some cost speed, and with no links.
    fn used(&self) -> Self {
        let mut used = Self::default();
        macro_rules! keep {
            ($($group:ident: $($field:ident)*;)*) => { $($(used.$group.$field = self.$group.$field;)*)* };
        }
        keep! {
            core: shader_int16 shader_int64 shader_float64;
            v11: storage_buffer16_bit_access;
            v12: storage_buffer8_bit_access shader_int8 shader_float16 buffer_device_address
                shader_buffer_int64_atomics shader_shared_int64_atomics
                vulkan_memory_model vulkan_memory_model_device_scope;
            v13: subgroup_size_control compute_full_subgroups shader_integer_dot_product maintenance4;
            reconvergence: shader_maximal_reconvergence;
            layout: workgroup_memory_explicit_layout workgroup_memory_explicit_layout8_bit_access
                workgroup_memory_explicit_layout16_bit_access;
            atomics: shader_buffer_float32_atomic_add;
            matrices: cooperative_matrix;
        }
        used
    }
}

impl Instance {
    pub fn open() -> Result<Self> {
        let what = format!("Vulkan's loader ({LIBRARY_NAME})");
        let library = Library::find(LIBRARY_VARIABLE, &[LIBRARY_NAME.into()], &what);
        let finder = library
            .map_err(|cause| no_device(&cause))?
            .symbol(c"vkGetInstanceProcAddr");
        let finder = finder.map_err(|name| no_device(&format!("{what} lacks `{name}`")))?;
        let get_instance_proc_addr =
            unsafe { mem::transmute::<*mut _, vk::PFN_vkGetInstanceProcAddr>(finder) };
        let entry = unsafe {
            ash::Entry::from_static_fn(ash::StaticFn {
                get_instance_proc_addr,
            })
        };
        let application =
            (vk::ApplicationInfo::default().engine_name(c"Loom")).api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let calls =
            unsafe { entry.create_instance(&info, None) }.map_err(|status| match status {
                vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device("the loader finds no driver"),
                _ => no_device(&format!("Vulkan says {status:?}")),
            })?;
        Ok(Self { entry, calls })
    }

    /// The one at `index`, and how many there are. They have Vulkan 1.3, and real GPUs come first.
    pub fn adapter(&self, index: usize) -> Result<(Adapter, usize)> {
        use vk::PhysicalDeviceType as Type;
        let all = unsafe { self.calls.enumerate_physical_devices() }.unwrap_or_default();
        let described = all.iter().map(|it| {
            (*it, unsafe {
                self.calls.get_physical_device_properties(*it)
            })
        });
        let (mut fit, old): (Vec<_>, Vec<_>) =
            described.partition(|it| it.1.api_version >= vk::API_VERSION_1_3);
        let order = [
            Type::DISCRETE_GPU,
            Type::INTEGRATED_GPU,
            Type::VIRTUAL_GPU,
            Type::CPU,
        ];
        fit.sort_by_key(|it| {
            order
                .iter()
                .position(|own| *own == it.1.device_type)
                .unwrap_or(order.len())
        });
        match (fit.get(index), fit.len(), old.first()) {
            (Some(found), count, _) => Ok((Adapter::of(self, found.0)?, count)),
            (_, 0, Some((_, old))) => Err(no_device(&format!("{} lacks Vulkan 1.3", name_of(old)))),
            (_, 0, None) => Err(no_device("no driver finds one")),
            (_, count, _) => Err(Error::Device(format!(
                "there is no `vulkan:{index}`; the last device is `vulkan:{}`",
                count - 1
            ))),
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        unsafe { self.calls.destroy_instance(None) };
    }
}

fn name_of(properties: &vk::PhysicalDeviceProperties) -> String {
    properties
        .device_name_as_c_str()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn is_set(flag: vk::Bool32) -> bool {
    flag != vk::FALSE
}

/// The one for floats of a width.
fn by_width(bits: u32, flags: [vk::Bool32; 3]) -> bool {
    is_set(flags[(bits / 32).min(2) as usize])
}

impl Adapter {
    fn of(instance: &Instance, handle: vk::PhysicalDevice) -> Result<Self> {
        let calls = &instance.calls;
        let listed = unsafe { calls.enumerate_device_extension_properties(handle) };
        let listed = listed.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        let has_extensions = EXTENSIONS.map(|name| {
            listed
                .iter()
                .any(|it| it.extension_name_as_c_str() == Ok(name))
        });
        let mut features = Features::default();
        let mut chain = features.chain(has_extensions);
        unsafe { calls.get_physical_device_features2(handle, &mut chain) };
        features.core = chain.features;

        let (mut v11, mut v12, mut v13) = Default::default();
        let chain = vk::PhysicalDeviceProperties2::default();
        let mut chain = chain
            .push_next(&mut v11)
            .push_next(&mut v12)
            .push_next(&mut v13);
        unsafe { calls.get_physical_device_properties2(handle, &mut chain) };
        let mut adapter = Self {
            handle,
            properties: chain.properties,
            v11,
            v12,
            v13,
            features: features.used(),
            has_extensions,
            matrices: Vec::new(),
        };
        if is_set(features.matrices.cooperative_matrix) {
            let extension = khr::cooperative_matrix::Instance::new(&instance.entry, calls);
            let list = extension
                .fp()
                .get_physical_device_cooperative_matrix_properties_khr;
            let mut count = 0;
            let _ = unsafe { list(handle, &mut count, std::ptr::null_mut()) };
            adapter.matrices.resize(count as usize, Default::default());
            let _ = unsafe { list(handle, &mut count, adapter.matrices.as_mut_ptr()) };
        }
        Ok(adapter)
    }

    pub fn description(&self) -> String {
        let driver = self.v12.driver_info_as_c_str().unwrap_or_default();
        format!(
            "{}, with the driver {}",
            name_of(&self.properties),
            driver.to_string_lossy()
        )
    }

    pub fn most_allocation_bytes(&self) -> u64 {
        self.v11
            .max_memory_allocation_size
            .min(self.v13.max_buffer_size.max(1 << 30))
    }

    /// A device with one queue of `family`.
    pub fn open(&self, instance: &Instance, family: u32) -> Result<ash::Device> {
        let basics = [
            Capability::PhysicalStorageBufferAddresses,
            Capability::VulkanMemoryModel,
            Capability::Int64,
        ];
        if let Some(name) = basics.into_iter().find_map(|it| self.lack_for(it)) {
            return Err(Error::Device(format!(
                "{} lacks `{name}`",
                self.description()
            )));
        }
        let queues = [
            (vk::DeviceQueueCreateInfo::default().queue_family_index(family))
                .queue_priorities(&[1.0]),
        ];
        let names = EXTENSIONS
            .into_iter()
            .zip(self.has_extensions)
            .filter(|it| it.1);
        let (names, mut features) = (Vec::from_iter(names.map(|it| it.0.as_ptr())), self.features);
        let mut features = features.chain(self.has_extensions);
        let info = (vk::DeviceCreateInfo::default().queue_create_infos(&queues))
            .enabled_extension_names(&names)
            .push_next(&mut features);
        unsafe { instance.calls.create_device(self.handle, &info, None) }
            .map_err(failed("vkCreateDevice"))
    }

    /// Whether a pipeline must ask for its subgroup size.
    pub fn has_several_sizes(&self) -> bool {
        self.v13.min_subgroup_size != self.v13.max_subgroup_size
    }

    fn offers_subgroups(&self, lanes: u32) -> bool {
        use vk::SubgroupFeatureFlags as Ops;
        let (v13, compute) = (&self.v13, vk::ShaderStageFlags::COMPUTE);
        let can_choose = is_set(self.features.v13.subgroup_size_control)
            && v13.required_subgroup_size_stages.contains(compute);
        (v13.min_subgroup_size..=v13.max_subgroup_size).contains(&lanes)
            && (can_choose || !self.has_several_sizes())
            && is_set(self.features.v13.compute_full_subgroups)
            && (self.v11.subgroup_supported_operations)
                .contains(Ops::BASIC | Ops::BALLOT | Ops::SHUFFLE)
    }

    fn keeps_subnormals(&self, bits: u32) -> bool {
        use vk::ShaderFloatControlsIndependence as Independence;
        let v12 = &self.v12;
        let flags = [
            v12.shader_denorm_preserve_float16,
            v12.shader_denorm_preserve_float32,
            v12.shader_denorm_preserve_float64,
        ];
        // Some devices have one setting for several widths.
        let tied: &[u32] = match (v12.denorm_behavior_independence, bits) {
            (Independence::ALL, _) | (Independence::TYPE_32_ONLY, 32) => &[bits],
            (Independence::TYPE_32_ONLY, _) => &[16, 64],
            _ => &[16, 32, 64],
        };
        tied.iter().all(|it| by_width(*it, flags))
    }

    fn multiplies(&self, shape: [i64; 3], elements: Elements) -> bool {
        use vk::ComponentTypeKHR as Type;
        let (factors, sums) = match elements {
            Elements::HalvesToSingles => (Type::FLOAT16, Type::FLOAT32),
            Elements::Halves => (Type::FLOAT16, Type::FLOAT16),
            Elements::SignedBytes => (Type::SINT8, Type::SINT32),
        };
        self.matrices.iter().any(|it| {
            [it.m_size, it.n_size, it.k_size].map(i64::from) == shape
                && [it.a_type, it.b_type, it.c_type, it.result_type]
                    == [factors, factors, sums, sums]
                && it.scope == vk::ScopeKHR::SUBGROUP
                && !is_set(it.saturating_accumulation)
        })
    }

    /// Whether the device says so. It does not say whether `Fma` is fused.
    pub fn states(&self, fact: Fact) -> bool {
        let has = |capability| self.lack_for(capability).is_none();
        match fact {
            Fact::Subgroup(lanes) => self.offers_subgroups(lanes),
            // It takes a barrier that only one subgroup reaches for one of the workgroup.
            Fact::Reconvergence if self.v12.driver_id == vk::DriverId::MESA_LLVMPIPE => false,
            Fact::Reconvergence => is_set(self.features.reconvergence.shader_maximal_reconvergence),
            Fact::Shared(bytes) => {
                bytes <= self.properties.limits.max_compute_shared_memory_size.into()
            }
            Fact::Layout => {
                has(Capability::WorkgroupMemoryExplicitLayoutKHR)
                    && has(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR)
                    && has(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR)
            }
            Fact::Fma(_) => false,
            Fact::Denorm(bits) => self.keeps_subnormals(bits),
            Fact::Doubles => {
                has(Capability::Float64)
                    && self
                        .lack_in_mode(ExecutionMode::RoundingModeRTE, 64)
                        .is_none()
            }
            Fact::Dot => has(Capability::DotProduct),
            Fact::AtomicAdd => has(Capability::AtomicFloat32AddEXT),
            Fact::Matrix(shape, elements) => self.multiplies(shape, elements),
        }
    }

    /// Vulkan's name for the feature that a capability needs, if the device lacks it.
    pub fn lack_for(&self, capability: Capability) -> Option<&'static str> {
        use Capability::*;
        let Features {
            core,
            v11,
            v12,
            v13,
            layout,
            atomics,
            matrices,
            ..
        } = &self.features;
        let (flag, name) = match capability {
            Int8 => (v12.shader_int8, "shaderInt8"),
            Int16 => (core.shader_int16, "shaderInt16"),
            Int64 => (core.shader_int64, "shaderInt64"),
            Float16 => (v12.shader_float16, "shaderFloat16"),
            Float64 => (core.shader_float64, "shaderFloat64"),
            StorageBuffer8BitAccess => (v12.storage_buffer8_bit_access, "storageBuffer8BitAccess"),
            StorageBuffer16BitAccess => {
                (v11.storage_buffer16_bit_access, "storageBuffer16BitAccess")
            }
            PhysicalStorageBufferAddresses => (v12.buffer_device_address, "bufferDeviceAddress"),
            VulkanMemoryModel => (v12.vulkan_memory_model, "vulkanMemoryModel"),
            VulkanMemoryModelDeviceScope => (
                v12.vulkan_memory_model_device_scope,
                "vulkanMemoryModelDeviceScope",
            ),
            Int64Atomics => (v12.shader_buffer_int64_atomics, "shaderBufferInt64Atomics"),
            AtomicFloat32AddEXT => (
                atomics.shader_buffer_float32_atomic_add,
                "shaderBufferFloat32AtomicAdd",
            ),
            DotProduct => (v13.shader_integer_dot_product, "shaderIntegerDotProduct"),
            CooperativeMatrixKHR => (matrices.cooperative_matrix, "cooperativeMatrix"),
            WorkgroupMemoryExplicitLayoutKHR => (
                layout.workgroup_memory_explicit_layout,
                "workgroupMemoryExplicitLayout",
            ),
            WorkgroupMemoryExplicitLayout8BitAccessKHR => (
                layout.workgroup_memory_explicit_layout8_bit_access,
                "workgroupMemoryExplicitLayout8BitAccess",
            ),
            WorkgroupMemoryExplicitLayout16BitAccessKHR => (
                layout.workgroup_memory_explicit_layout16_bit_access,
                "workgroupMemoryExplicitLayout16BitAccess",
            ),
            _ => return None,
        };
        (!is_set(flag)).then_some(name)
    }

    /// The same for an execution mode of floats of a width.
    fn lack_in_mode(&self, mode: ExecutionMode, bits: u32) -> Option<String> {
        let v12 = &self.v12;
        let flags = match mode {
            ExecutionMode::RoundingModeRTE => [
                v12.shader_rounding_mode_rte_float16,
                v12.shader_rounding_mode_rte_float32,
                v12.shader_rounding_mode_rte_float64,
            ],
            ExecutionMode::SignedZeroInfNanPreserve => [
                v12.shader_signed_zero_inf_nan_preserve_float16,
                v12.shader_signed_zero_inf_nan_preserve_float32,
                v12.shader_signed_zero_inf_nan_preserve_float64,
            ],
            _ => return None,
        };
        (!by_width(bits, flags)).then(|| format!("shader{mode:?}Float{bits}"))
    }

    /// The features that a shader needs and the device lacks, beside the facts of its target.
    pub fn lacks_for(&self, shader: &Shader) -> Vec<String> {
        let features = shader
            .capabilities
            .iter()
            .filter_map(|it| self.lack_for(*it));
        let modes = shader
            .modes
            .iter()
            .filter_map(|(mode, numbers)| self.lack_in_mode(*mode, *numbers.first()?));
        let lacks_atomics = shader.has_shared_wide_atomics
            && !is_set(self.features.v12.shader_shared_int64_atomics);
        let atomics = lacks_atomics.then_some("shaderSharedInt64Atomics");
        Vec::from_iter(features.chain(atomics).map(String::from).chain(modes))
    }
}
