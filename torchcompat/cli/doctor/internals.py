"""The private names of today's torch that we rely on, and what goes with each if a later release drops it.

A patch that does not find such a name may conclude that it is not needed, so only this list can tell the user.
A test checks that the list has every private name that our source mentions.
"""

from typing import Dict, Iterator, Tuple

from torchcompat.engine.api import find

from .gpus import numbers

#: The releases before this one no longer change, and the tests cover them as they are.
SINCE = 2, 13

#: What is lost, and the names under `torch` whose absence loses it.
_LOSSES = {
    "TorchScript may be restored only as eager code, or in part": """
        jit._script jit._script.script jit._trace jit._async jit._freeze jit._fuser jit._fork jit._script_if_tracing
        _C.fork _C.wait _C._jit_script_class_compile _jit_internal.FunctionModifiers
        """,
    "TorchScript archives cannot be loaded": """
        jit._serialization jit._serialization.load serialization._is_torchscript_zip
        """,
    "TorchScript cannot compile a call of a patched function": """
        jit._builtins jit._builtins._find_builtin jit._builtins._register_builtin
        """,
    "scripted functions are neither promoted nor fused": """
        _C._create_function_from_graph _C._jit_pass_constant_propagation _C._jit_pass_inline
        """,
    "removed functions of torch.jit cannot all be supplied": """
        jit._get_trace_graph jit._trace._get_trace_graph jit._freeze.run_frozen_optimizations
        """,
    "removed linear algebra cannot all be supplied": "_C._VariableFunctions _linalg_utils",
    "torch.fft is not made callable again": "_C._fft _C._fft.fft_fft2",
    "torch.load may refuse checkpoints that load-restricted would open": """
        serialization._default_to_weights_only serialization._open_zipfile_reader _weights_only_unpickler
        _weights_only_unpickler._get_allowed_globals _utils._validate_loaded_sparse_tensors _utils._element_size
        _utils._rebuild_tensor _utils._rebuild_tensor_v2 _utils._rebuild_tensor_v3 _utils._rebuild_qtensor
        _utils._rebuild_sparse_tensor _utils._rebuild_meta_tensor_no_storage _utils._rebuild_wrapper_subclass
        _utils._rebuild_nested_tensor _utils._rebuild_device_tensor_from_cpu_tensor _validate_sparse_coo_tensor_args
        _weights_only_unpickler._get_user_allowed_globals _storage_classes _validate_sparse_compressed_tensor_args
        _tensor_classes serialization._open_file_like Tensor._indices Tensor._values serialization._get_layout
        _validate_sparse_csr_tensor_args
        """,
    "checkpoints of other releases may not load": """
        serialization._load serialization._legacy_load Tensor._make_subclass _tensor _tensor._rebuild_from_type
        _tensor._rebuild_from_type_v2 _utils._rebuild_parameter _utils._rebuild_parameter_with_state
        """,
    "torch.compile may compile our wrappers after a graph break": """
        _C._dynamo _C._dynamo.eval_frame _C._dynamo.eval_frame._FrameAction _C._dynamo.eval_frame._FrameExecStrategy
        """,
    "`1 - x` takes a little longer": "_C._has_torch_function_unary",
    "attention layers refuse uint8 masks": "nn.functional._canonical_mask",
    "we cannot always tell when a tracer, a transform or a mode is watching": """
        _C._get_tracing_state _C._are_functorch_transforms_active _C._functorch _C._has_storage
        _C.DisableTorchFunction _C.DisableTorchFunctionSubclass Tensor._is_zerotensor
        _C._len_torch_dispatch_stack _jit_internal.is_scripting _utils.is_compiling autograd.forward_ad._current_level
        """,
    "--device cannot redirect scripted code, storages or SyncBatchNorm in full": """
        _C.DeviceObjType _C.TensorType _C._jit_script_compile jit._recursive storage._StorageBase cuda._exchange_device
        jit._recursive.create_script_module cuda._maybe_exchange_device nn.modules.batchnorm._BatchNorm
        nn.parallel.distributed.DistributedDataParallel._passing_sync_batchnorm_handle
        """,
    "the stand-in for apex cannot unscale or average gradients": """
        _amp_foreach_non_finite_check_and_unscale_ autograd.Variable._execution_engine
        """,
    "the switches for cuDNN's RNNs cannot work": """
        _C._get_cudnn_enabled _C._set_cudnn_enabled nn.modules.rnn._VF nn.modules.rnn._rnn_impls
        """,
    "mixed-dtypes misses the fast path of TransformerEncoder": "_nested_tensor_from_mask_left_aligned",
    "the guards miss some losses": "_C._nn _C._nn.binary_cross_entropy",
    "old code that uses this name is not rescued": """
        _utils _utils._flatten_dense_tensors _utils._unflatten_dense_tensors _weight_norm nn.modules.conv._ConvNd
        optim.lr_scheduler._LRScheduler distributed.rendezvous._create_c10d_store
        """,
}
#: The same for names that only a CUDA build has.
_CUDA_LOSSES = {
    "scripted code is not kept from a fuser that fails on a new GPU": "cuda._lazy_call",
    "our CUDA kernels are off": "_C._cuda_isCurrentStreamCapturing",
    "our CUDA kernels launch more slowly": "_C._cuda_getCurrentRawStream",
    "doctor can list this build's architectures only beside a working GPU": "_C._cuda_getArchFlags",
}


def relied_on(cuda: bool) -> Iterator[Tuple[str, str]]:
    for loss, names in {**_LOSSES, **(_CUDA_LOSSES if cuda else {})}.items():
        for name in names.split():
            yield "torch." + name, loss


def lost() -> Dict[str, str]:
    """What the imported torch lacks. A missing module stands for the names in it."""
    if numbers(str(find("torch.__version__"))) < SINCE:
        return {}
    missing = {name: loss for name, loss in relied_on(bool(find("torch.version.cuda"))) if find(name) is None}
    return {name: loss for name, loss in missing.items() if name.rpartition(".")[0] not in missing}
