"""MONAI's U-Nets, as its tutorials set them up."""

from monai.networks.nets import DynUNet, UNet


def unet():
    return UNet(3, 1, 2, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2)


def dynunet(deep_supervision=False):
    strides = [1, 2, 2, 2, 2]
    return DynUNet(3, 1, 2, [3] * 5, strides, strides[1:], deep_supervision=deep_supervision, deep_supr_num=2)
