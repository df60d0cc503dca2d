//! Exports that link, so that programs which bind at load still start, and answer `hipErrorNotSupported`.
//! `docs/compatibility.md` lists them.

use rocclr::ErrorKind;

use crate::entry::without_runtime;
use crate::prelude::*;

macro_rules! unsupported {
    ($($name:ident)*) => {$(
        pub extern "C" fn $name() -> Status {
            without_runtime(stringify!($name), refuse)
        }
    )*};
}

fn refuse() -> Result<()> {
    Err(HipError::because(
        hipErrorNotSupported,
        ErrorKind::NotSupported,
        "clr-rs does not implement this call",
    ))
}

// OpenGL interop and external semaphores
unsupported! {
    hipDestroyExternalSemaphore hipGLGetDevices hipGraphicsGLRegisterBuffer hipGraphicsGLRegisterImage
    hipGraphicsMapResources hipGraphicsResourceGetMappedPointer hipGraphicsSubResourceGetMappedArray
    hipGraphicsUnmapResources hipGraphicsUnregisterResource hipImportExternalSemaphore
    hipSignalExternalSemaphoresAsync hipWaitExternalSemaphoresAsync
}

// Graphs
unsupported! {
    hipDeviceGetGraphMemAttribute hipDeviceGraphMemTrim hipDeviceSetGraphMemAttribute
    hipDrvGraphAddMemFreeNode hipDrvGraphAddMemcpyNode hipDrvGraphAddMemsetNode
    hipDrvGraphExecMemcpyNodeSetParams hipDrvGraphExecMemsetNodeSetParams hipDrvGraphMemcpyNodeGetParams
    hipDrvGraphMemcpyNodeSetParams hipGraphAddBatchMemOpNode hipGraphAddChildGraphNode
    hipGraphAddDependencies hipGraphAddEmptyNode hipGraphAddEventRecordNode hipGraphAddEventWaitNode
    hipGraphAddHostNode hipGraphAddKernelNode hipGraphAddMemAllocNode hipGraphAddMemFreeNode
    hipGraphAddMemcpyNode hipGraphAddMemcpyNode1D hipGraphAddMemcpyNodeFromSymbol
    hipGraphAddMemcpyNodeToSymbol hipGraphAddMemsetNode hipGraphAddNode hipGraphBatchMemOpNodeGetParams
    hipGraphBatchMemOpNodeSetParams hipGraphChildGraphNodeGetGraph hipGraphClone hipGraphCreate
    hipGraphDebugDotPrint hipGraphDestroy hipGraphDestroyNode hipGraphEventRecordNodeGetEvent
    hipGraphEventRecordNodeSetEvent hipGraphEventWaitNodeGetEvent hipGraphEventWaitNodeSetEvent
    hipGraphExecBatchMemOpNodeSetParams hipGraphExecChildGraphNodeSetParams hipGraphExecDestroy
    hipGraphExecEventRecordNodeSetEvent hipGraphExecEventWaitNodeSetEvent hipGraphExecGetFlags
    hipGraphExecHostNodeSetParams hipGraphExecKernelNodeSetParams hipGraphExecMemcpyNodeSetParams
    hipGraphExecMemcpyNodeSetParams1D hipGraphExecMemcpyNodeSetParamsFromSymbol
    hipGraphExecMemcpyNodeSetParamsToSymbol hipGraphExecMemsetNodeSetParams hipGraphExecNodeSetParams
    hipGraphExecUpdate hipGraphGetEdges hipGraphGetNodes hipGraphGetRootNodes hipGraphHostNodeGetParams
    hipGraphHostNodeSetParams hipGraphInstantiate hipGraphInstantiateWithFlags hipGraphInstantiateWithParams
    hipGraphKernelNodeCopyAttributes hipGraphKernelNodeGetAttribute hipGraphKernelNodeGetParams
    hipGraphKernelNodeSetAttribute hipGraphKernelNodeSetParams hipGraphLaunch hipGraphLaunch_spt
    hipGraphMemAllocNodeGetParams hipGraphMemFreeNodeGetParams hipGraphMemcpyNodeGetParams
    hipGraphMemcpyNodeSetParams hipGraphMemcpyNodeSetParams1D hipGraphMemcpyNodeSetParamsFromSymbol
    hipGraphMemcpyNodeSetParamsToSymbol hipGraphMemsetNodeGetParams hipGraphMemsetNodeSetParams
    hipGraphNodeFindInClone hipGraphNodeGetDependencies hipGraphNodeGetDependentNodes hipGraphNodeGetEnabled
    hipGraphNodeGetType hipGraphNodeSetEnabled hipGraphNodeSetParams hipGraphReleaseUserObject
    hipGraphRemoveDependencies hipGraphRetainUserObject hipGraphUpload hipStreamBeginCapture
    hipStreamBeginCaptureToGraph hipStreamBeginCapture_spt hipStreamEndCapture hipStreamEndCapture_spt
    hipStreamGetCaptureInfo hipStreamGetCaptureInfo_spt hipStreamGetCaptureInfo_v2
    hipStreamGetCaptureInfo_v2_spt hipStreamIsCapturing hipStreamIsCapturing_spt
    hipStreamUpdateCaptureDependencies hipThreadExchangeStreamCaptureMode hipUserObjectCreate
    hipUserObjectRelease hipUserObjectRetain
}

// Sparse arrays, which AMD's runtime lacks too
unsupported! {
    hipMemMapArrayAsync
}

// As in AMD's runtime
unsupported! { hipProfilerStart hipProfilerStop hipSetValidDevices }
