"""Who is walking, from Kinect skeletons."""
