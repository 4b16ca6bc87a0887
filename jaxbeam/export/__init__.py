"""A recorded run as files that other programs show: a 3D replay page, and VTK for ParaView."""
