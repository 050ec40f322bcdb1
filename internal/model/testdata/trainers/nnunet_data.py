"""Writes what nnU-Net needs to train on a few small scans, and to predict on a large one."""

import os
import sys

import numpy as np
import SimpleITK as sitk
import torch
from batchgenerators.utilities.file_and_folder_operations import save_json
from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprints, plan_experiments, preprocess
from nnunetv2.paths import nnUNet_raw
from nnunetv2.run.run_training import get_trainer_from_args


def write(path, scan):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    sitk.WriteImage(sitk.GetImageFromArray(scan), path)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    raw = f"{nnUNet_raw}/Dataset001_Small"
    for i in range(15):
        labels = np.zeros((32 + i, 32, 32), np.uint8)
        labels[8:20, 8:20, 8:20] = 1
        write(f"{raw}/labelsTr/{i}.nii.gz", labels)
        write(f"{raw}/imagesTr/{i}_0000.nii.gz", labels + np.int16(1 + i))
    about = {"channel_names": {"0": "CT"}, "labels": {"background": 0, "organ": 1}, "file_ending": ".nii.gz"}
    save_json({**about, "numTraining": 15}, raw + "/dataset.json")
    write("scans/large_0000.nii.gz", np.ones((256, 256, 256), np.int16))
    extract_fingerprints([1], num_processes=1)
    plan_experiments([1])
    preprocess([1], configurations=["3d_fullres"], num_processes=[1])

    trainer = get_trainer_from_args("1", "3d_fullres", 0, device=torch.device("cpu"))
    trainer.initialize()
    trainer.save_checkpoint(trainer.output_folder + "/checkpoint_final.pth")
    save_json(trainer.plans_manager.plans, trainer.output_folder_base + "/plans.json")
    save_json(trainer.dataset_json, trainer.output_folder_base + "/dataset.json")
