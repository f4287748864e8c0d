"""Quantization schemes: where a network has quantizers. Every layer's constructor takes one."""

from abc import ABC, abstractmethod

from torch import nn

from abc_edge.nn.quantization.quantizers import ActivationQuantizer, WeightQuantizer


class QuantizationScheme(ABC):
    """Creates a layer's quantizers. `low_bit` is False for layers that need more precision."""

    has_layer_residuals = False
    """Whether each 3x3 convolution has its own residual connection, where the shapes allow."""

    @abstractmethod
    def make_conv_quantizers(
        self, kernel_size: tuple[int, ...], low_bit: bool
    ) -> tuple[WeightQuantizer, ActivationQuantizer | None]:
        """Return the quantizers of a convolution's weights and, if it has one, of its input."""

    @abstractmethod
    def make_activation(self, low_bit: bool = True) -> nn.Module:
        """Return the module that ends a layer. It includes the ReLU."""

    def make_branch_quantizer(self) -> nn.Module:
        """Return the module between a convolution and the sum that reads it."""
        return ActivationQuantizer(signed=True)


class OutputScheme(QuantizationScheme):
    """Each layer quantizes its output, so low-bit integers pass between the layers."""

    def make_conv_quantizers(
        self, kernel_size: tuple[int, ...], low_bit: bool
    ) -> tuple[WeightQuantizer, None]:
        return WeightQuantizer(low_bit), None

    def make_activation(self, low_bit: bool = True) -> nn.Module:
        return ActivationQuantizer(low_bit)


class BiRealScheme(QuantizationScheme):
    """The form that binary networks need (Liu et al., Bi-Real Net), and a recipe's `streams`.

    8-bit integers pass between the layers. Each 3x3 convolution quantizes its own copy of its
    input, and has a residual connection. The other convolutions are small, and use 8 bits.
    """

    has_layer_residuals = True

    def make_conv_quantizers(
        self, kernel_size: tuple[int, ...], low_bit: bool
    ) -> tuple[WeightQuantizer, ActivationQuantizer | None]:
        low_bit = low_bit and kernel_size == (3, 3)
        return WeightQuantizer(low_bit), ActivationQuantizer() if low_bit else None

    def make_activation(self, low_bit: bool = True) -> nn.Module:
        return ActivationQuantizer(low_bit=False)


class InputScheme(QuantizationScheme):
    """The paper's form: each low-bit convolution quantizes its input, and the rest is float."""

    def make_conv_quantizers(
        self, kernel_size: tuple[int, ...], low_bit: bool
    ) -> tuple[WeightQuantizer, ActivationQuantizer | None]:
        weight_quantizer = WeightQuantizer(low_bit, float_only=not low_bit)
        return weight_quantizer, ActivationQuantizer() if low_bit else None

    def make_activation(self, low_bit: bool = True) -> nn.Module:
        return nn.ReLU()

    def make_branch_quantizer(self) -> nn.Module:
        return nn.Identity()
