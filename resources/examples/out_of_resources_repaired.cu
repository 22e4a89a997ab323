// The launch bounds tell the compiler how large the block will be, so it keeps
// to the registers that such a block can have, in the debug build too.

__global__ void __launch_bounds__(1024)
on_curve(const double *control, double *distances)
{
    int i = (blockIdx.x * 32 + threadIdx.y) * 32 + threadIdx.x;
    double t = i / 65536.0;
    double x0 = control[0], y0 = control[1], z0 = control[2];
    double x1 = control[3], y1 = control[4], z1 = control[5];
    double x2 = control[6], y2 = control[7], z2 = control[8];
    double x3 = control[9], y3 = control[10], z3 = control[11];
    double x4 = control[12], y4 = control[13], z4 = control[14];
    double x5 = control[15], y5 = control[16], z5 = control[17];
    double s = 1 - t, s2 = s * s, t2 = t * t;
    double w0 = s2 * s2 * s, w1 = 5 * s2 * s2 * t, w2 = 10 * s2 * s * t2;
    double w5 = t2 * t2 * t, w4 = 5 * t2 * t2 * s, w3 = 10 * t2 * t * s2;
    double x = w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3 + w4 * x4 + w5 * x5;
    double y = w0 * y0 + w1 * y1 + w2 * y2 + w3 * y3 + w4 * y4 + w5 * y5;
    double z = w0 * z0 + w1 * z1 + w2 * z2 + w3 * z3 + w4 * z4 + w5 * z5;
    distances[i] = x * x + y * y + z * z;
}
