"""The settings of `rbn-resnet`."""

from collections.abc import Collection

from tfdefect.core.errors import TfdefectError
from tfdefect.models import settings as base
from tfdefect.models.settings import MOBILENET, RESNET_WIDTHS, Count, Encoder, Share, Size, Sizes


class RbnResnet(base.NetworkSettings):
    depth: Size
    widths: Sizes
    stem_width: Size
    multi_scale: bool
    rbn: bool
    rbn_from_stage: Count
    """RBN replaces BN from this stage on; the stem is stage 0."""

    def gains_by_bfloat16(self) -> bool:
        return max(self.widths) >= base.WIDE

    def fits(self, encoder: Encoder) -> bool:
        pairs = zip([3 * self.stem_width, *self.widths], [RESNET_WIDTHS[0], *RESNET_WIDTHS], strict=False)
        return all(width <= most for width, most in pairs) and self.depth <= int(encoder)

    def adopt(self, encoder: Encoder, asked: bool, stated: Collection[str]) -> None:
        if encoder == MOBILENET:
            raise TfdefectError("rbn-resnet is a ResNet, and cannot start from a MobileNet's weights.")
        if asked:  # its default weights are narrowed to fit it instead
            self.depth = self.depth if "depth" in stated else encoder
            self.widths = self.widths if "widths" in stated else list(RESNET_WIDTHS)


class Loss(base.Settings):
    smoothing: Share


class SteelRecipe(base.Recipe, kw_only=True):
    network: RbnResnet
    loss: Loss
