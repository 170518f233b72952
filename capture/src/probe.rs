//! The info buffer of a launch, which CubeCL shows only to a server. tests/oracle asks for it.

use std::sync::mpsc::{Sender, channel};

use cubecl_core::ir::ElemType;
use cubecl_core::prelude::{KernelBuilder, KernelLauncher, KernelSettings};
use cubecl_server::id::KernelId;
use cubecl_server::kernel::{CubeKernel, KernelDefinition, KernelMetadata};
use cubecl_server::server::{CubeCount, MetadataBindingInfo};

use crate::{HostDevice, HostRuntime};

/// Returns what `launcher` packs for its arguments. Nothing is compiled, run or captured, so their
/// handles need no memory: `Handle::new(client.service_id(), StreamId::current(), size)` will do.
pub fn packed_info(launcher: KernelLauncher) -> MetadataBindingInfo {
    let client = HostRuntime::client(&HostDevice);
    let (reply, replies) = channel();
    let settings = launcher.settings.clone();
    launcher.launch(CubeCount::new_single(), Probe { reply, settings }, &client);
    client.flush().expect("this server's flush cannot fail");
    replies.recv().expect("the server answers every probe")
}

/// An empty kernel. The server sends its info to `reply`, and does not launch it.
pub struct Probe {
    pub reply: Sender<MetadataBindingInfo>,
    settings: KernelSettings,
}

impl KernelMetadata for Probe {
    fn id(&self) -> KernelId {
        KernelId::new::<Self>()
    }

    fn address_type(&self) -> ElemType {
        self.settings.address_type.unsigned_type()
    }
}

impl CubeKernel for Probe {
    fn define(&self) -> KernelDefinition {
        KernelBuilder::new(self.settings.clone()).build()
    }
}
