"""A Keras optimizer's update runs as one TensorFlow kernel for each weight. Keras still owns the state."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from nnlab.backend.step.kernels import Tensor
from nnlab.config.recipe import SGD, Adam, GradientOptimizers, RMSprop


def can_fuse(settings: GradientOptimizers) -> bool:
    is_variant = getattr(settings, "amsgrad", False) or getattr(settings, "centered", False)
    # The RMSprop kernel needs a momentum slot, which Keras makes only when momentum is set.
    lacks_slot = settings.type == "RMSprop" and settings.slots <= 1
    has_kernel = isinstance(settings, Adam | SGD | RMSprop)
    return has_kernel and not is_variant and not lacks_slot and settings.clipnorm is None


def apply_fused(
    settings: GradientOptimizers, optimizer: Any, weights: Sequence[Any], gradients: Sequence[Tensor], rate: Tensor
) -> None:
    def slots(name: str) -> list[Tensor]:
        return [variable.value.handle for variable in optimizer.variables if variable.name.endswith(f"_{name}")]

    momentums, velocities = slots("momentum"), slots("velocity")
    count = tf.cast(optimizer.iterations.assign_add(1), tf.float32)
    powers = [tf.pow(beta, count) for beta in (settings.beta_1, settings.beta_2)] if isinstance(settings, Adam) else []
    for index, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
        gradient, handle = tf.convert_to_tensor(gradient), weight.value.handle
        if optimizer.weight_decay:
            weight.value.assign_sub(weight.value * (optimizer.weight_decay * rate))
        if isinstance(settings, Adam):
            tf.raw_ops.ResourceApplyAdam(
                var=handle, m=momentums[index], v=velocities[index], beta1_power=powers[0], beta2_power=powers[1],
                lr=rate, beta1=settings.beta_1, beta2=settings.beta_2, epsilon=settings.epsilon, grad=gradient,
            )  # fmt: skip
        elif isinstance(settings, SGD) and settings.momentum:
            # Not ResourceApplyMomentum, which differs from Keras when the rate changes.
            tf.raw_ops.ResourceApplyKerasMomentum(
                var=handle, accum=momentums[index], lr=rate, grad=gradient, momentum=settings.momentum,
                use_nesterov=settings.nesterov,
            )  # fmt: skip
        elif isinstance(settings, SGD):
            tf.raw_ops.ResourceApplyGradientDescent(var=handle, alpha=rate, delta=gradient)
        elif isinstance(settings, RMSprop):
            tf.raw_ops.ResourceApplyRMSProp(
                var=handle, ms=velocities[index], mom=momentums[index], lr=rate, rho=settings.rho,
                momentum=settings.momentum, epsilon=settings.epsilon, grad=gradient,
            )  # fmt: skip
