"""The ops, by the names of the builtins in which modules and `torch.nn.functional` end."""

from torchcompat.engine.api import Releases

#: Every tensor after the first is a weight.
LAYERS = """
    conv{1 2 3}d conv_transpose{1 2 3}d conv_tbc convolution linear prelu layer_norm group_norm rms_norm
    batch_norm instance_norm
"""
#: Any tensor may be an input. The last two are the fast paths of attention and of a transformer's layer.
PRODUCTS = """
    matmul mm bmm mv dot vdot inner addmm addmv addbmm baddbmm bilinear cross scaled_dot_product_attention
    _native_multi_head_attention _transformer_encoder_layer_fwd
"""
OTHER_PRODUCTS = """
    torch.Tensor.{__matmul__ __rmatmul__} torch.linalg.{matmul multi_dot vecdot}
"""
#: Python functions of `torch.functional`, which reach their builtins by another way in each release.
FUNCTIONAL_PRODUCTS = "einsum tensordot cdist chain_matmul"
RNN_CELLS = "lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell"
RNNS = "lstm gru rnn_tanh rnn_relu"

RANDOM = "scaled_dot_product_attention lstm gru rnn_tanh rnn_relu dropout feature_dropout bernoulli multinomial"
FACTORIES = "arange linspace logspace eye {hann hamming blackman bartlett kaiser}_window"
DROPOUTS = "dropout feature_dropout"

#: The other ops of speech models, their losses and their optimizers, by the releases that lack one of their kernels.
#: The CPU got most of its half kernels in 2.1 and 2.2. Its complex halves have almost none.
LACKING_KERNELS = {
    Releases(): """
        abs angle exp log sqrt sgn avg_pool3d ctc_loss grid_sampler upsample_trilinear3d
    """,
    Releases(before="2.4"): """
        relu leaky_relu elu selu celu gelu silu mish glu hardtanh hardswish hardsigmoid softplus softshrink threshold
        sigmoid expit logit log_sigmoid logsigmoid tanh softmax log_softmax
        sin cos tan asin acos atan atan2 sinh cosh sinc erf erfc erfinv exp2 expm1 log2 log10 log1p logaddexp
        lgamma gammaln i0 rsqrt reciprocal pow square neg sign floor ceil round trunc frac remainder fmod
        hypot nan_to_num clamp clamp_min clamp_max clip lerp addcmul addcdiv outer ger addr
        sum mean prod std var std_mean var_mean logsumexp cumsum cumprod logcumsumexp median topk sort kthvalue
        min max amin amax argmin argmax dist cosine_similarity pairwise_distance trace tril triu flip roll
        {avg max adaptive_avg adaptive_max}_pool{1 2}d max_pool{1 2}d_with_indices max_pool3d adaptive_avg_pool3d
        pad {reflection replication}_pad{1 2 3}d constant_pad_nd im2col col2im
        upsample_{nearest linear}1d upsample_{nearest bilinear bicubic}2d upsample_nearest3d
        embedding embedding_bag _weight_norm norm_except_dim
        cross_entropy_loss nll_loss nll_loss2d nll_loss_nd bernoulli multinomial
    """,
}
