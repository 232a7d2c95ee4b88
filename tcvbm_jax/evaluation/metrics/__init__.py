"""PSNR, SSIM, LPIPS and FVD, and the networks that the last two need."""
