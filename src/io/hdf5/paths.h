/* Where our HDF5 formats have their parts; docs/files.md describes them. */
#pragma once

/* A volume */
#define VOLUME_PATH "/exchange/data"
#define PROCESS_PATH "/entry/reconstruction"
#define SETTINGS_PATH PROCESS_PATH "/parameters"

/* In PROCESS_PATH, or in a computed scan's PREPROCESSING_GROUP */
#define ALIGNMENT_NAME "/alignment"

#define TRUTH_PATH "/simulation/volume"

/* A computed scan */
#define VIEWS_PATH "/exchange/data"
#define FLATS_PATH "/exchange/data_white"
#define DARKS_PATH "/exchange/data_dark"
#define ANGLES_PATH "/exchange/theta"
#define PIXEL_SIZE_PATH "/measurement/instrument/detection_system/objective/resolution"
#define ENERGY_PATH "/measurement/instrument/monochromator/energy"
#define PROPAGATION_PATH "/measurement/instrument/detector/distance"
#define GEOMETRY_PATH "/geometry"
#define CENTER_PATH GEOMETRY_PATH "/center"
#define PREPROCESSING_GROUP "/preprocessing"
#define PREPROCESSING_PATH PREPROCESSING_GROUP "/parameters"
#define STITCHING_GROUP "/stitching"
#define VECTORS_PATH GEOMETRY_PATH "/vectors"
