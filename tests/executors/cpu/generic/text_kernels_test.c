// Ops that read or make strings. The results are TensorFlow's.
#include "tests/executors/cpu/generic/string_checks.h"
#include "tests/support/tiny_images.h"

TEST(strings_are_joined_and_cut) {
  GF_SCRATCH(arena, test_context());
  check("Add(a, b)", INPUTS(PAIR("a", ""), SCALAR("z")), 0, PAIR("az", "z"));
  check("StringJoin(a, b) separator='-'", INPUTS(SCALAR("z"), PAIR("a", "")), 0, PAIR("z-a", "z-"));
  check("ReduceJoin(a, b) separator='+'",
        INPUTS(PAIR("a", "b"), NUMBERS(INT32, GF_SCALAR_SHAPE, 0)), 0, SCALAR("a+b"));
  check("Substr(a, b, c) unit='UTF8_CHAR'",
        INPUTS(SCALAR("añob"), NUMBERS(INT32, GF_SCALAR_SHAPE, -3),
               NUMBERS(INT32, GF_SCALAR_SHAPE, 2)),
        0, SCALAR("ño"));
  check("StringUpper(a) encoding='utf-8'", INPUTS(PAIR("ß", "é")), 0, PAIR("SS", "É"));
  check("StringStrip(a)", INPUTS(PAIR(" a b\t", " ")), 0, PAIR("a b", ""));
  check("StringSplit(a, b)", INPUTS(PAIR("a,,b", ""), SCALAR(",")), 1, PAIR("a", "b"));
  check("StringSplitV2(a, b) maxsplit=0", INPUTS(PAIR("a,b", ""), SCALAR(",")), 1, PAIR("a,b", ""));
  check("StringSplitV2(a, b) maxsplit=1", INPUTS(PAIR(" a ", ""), SCALAR("")), 1, PAIR("a", ""));
}

TEST(numbers_and_strings_convert) {
  GF_SCRATCH(arena, test_context());
  check("AsString(a) precision=2 width=6 fill='0'", INPUTS(NUMBERS(FLOAT, GF_SHAPE(2), 1.5, -2)), 0,
        PAIR("001.50", "-02.00"));
  check("StringToNumber(a) out_type=int32", INPUTS(PAIR(" -7 ", "010")), 0,
        NUMBERS(INT32, GF_SHAPE(2), -7, 10));
  check("StringToHashBucketFast(a) num_buckets=3", INPUTS(PAIR("Hello", "TensorFlow")), 0,
        NUMBERS(INT64, GF_SHAPE(2), 0, 2));
  check("DecodeRaw(a) out_type=int16 little_endian=false", INPUTS(SCALAR("\1\2")), 0,
        NUMBERS(INT16, GF_SHAPE(1), 258));
  check_refused("StringToNumber(a) out_type=int32", INPUTS(SCALAR("4000000000")), "not a number");
  check_refused("AsString(a) fill='n'", INPUTS(NUMBERS(INT32, GF_SHAPE(1), 1)), "fill must be");
}

TEST(base64_is_web_safe_and_padded_if_asked) {
  const gf_tensor bytes = PAIR("a", "\xfb\xff\xbf"), bare = PAIR("YQ", "-_-_"),
                  padded = PAIR("YQ==", "-_-_");
  check("EncodeBase64(a)", INPUTS(bytes), 0, bare);
  check("EncodeBase64(a) pad=true", INPUTS(bytes), 0, padded);
  check("DecodeBase64(a)", INPUTS(bare), 0, bytes);
  check("DecodeBase64(a)", INPUTS(padded), 0, bytes);
  check_refused("DecodeBase64(a)", INPUTS(SCALAR("+/+/")), "web-safe");
  check_refused("DecodeBase64(a)", INPUTS(SCALAR("YWJjY")), "cut short");
}

#define WAV_HEADER \
  "RIFF\x28\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x80\x3e\0\0\2\0\x10\0data\4\0\0\0"

TEST(wav_files_are_decoded_and_encoded) {
  GF_SCRATCH(arena, test_context());
  gf_tensor file = SCALAR(WAV_HEADER "\0\x40\0\x80");
  check("DecodeWav(a) desired_samples=3 desired_channels=2", INPUTS(file), 0,
        NUMBERS(FLOAT, GF_SHAPE(3, 2), 0.5, 0.5, -1, -1, 0, 0));
  check("EncodeWav(a, b)",
        INPUTS(NUMBERS(FLOAT, GF_SHAPE(2, 1), 0.5, -7), NUMBERS(INT32, GF_SCALAR_SHAPE, 8000)), 0,
        file);
  check("DecodeWav(a)", INPUTS(file), 1, NUMBERS(INT32, GF_SCALAR_SHAPE, 8000));
  check_refused("DecodeWav(a)", INPUTS(SCALAR(WAV_HEADER "\0")), "cut short");
  check_refused("DecodeWav(a)", INPUTS(SCALAR("OggS")), "not a WAV file");
}

TEST(image_files_are_decoded) {
  GF_SCRATCH(arena, test_context());
  gf_tensor png = SCALAR(PNG_FILE), jpeg = SCALAR(JPEG_FILE);
  check("DecodeJpeg(a)", INPUTS(jpeg), 0,
        NUMBERS(UINT8, GF_SHAPE(1, 2, 3), 252, 8, 16, 5, 125, 247));
  check("DecodeJpeg(a) channels=1", INPUTS(png), 0, NUMBERS(UINT8, GF_SHAPE(1, 2, 1), 82, 104));
  check("DecodePng(a) channels=4", INPUTS(png), 0,
        NUMBERS(UINT8, GF_SHAPE(1, 2, 4), 250, 10, 20, 255, 0, 128, 255, 255));
  check("DecodeImage(a) dtype=uint16", INPUTS(png), 0,
        NUMBERS(UINT16, GF_SHAPE(1, 2, 3), 64250, 2570, 5140, 0, 32896, 65535));
  check_refused("DecodeImage(a)", INPUTS(SCALAR("text")), "not an image file");
}

TEST(bmp_and_gif_files_are_decoded) {
  GF_SCRATCH(arena, test_context());
  gf_tensor bmp = SCALAR(BMP_FILE), gif = SCALAR(GIF_FILE);
  check("DecodeBmp(a) channels=4", INPUTS(bmp), 0,
        NUMBERS(UINT8, GF_SHAPE(1, 2, 4), 250, 10, 20, 255, 0, 128, 255, 255));
  const gf_tensor first = NUMBERS(UINT8, GF_SHAPE(1, 2, 3), 250, 10, 20, 0, 128, 255);
  const gf_tensor both =
      NUMBERS(UINT8, GF_SHAPE(2, 1, 2, 3), 250, 10, 20, 0, 128, 255, 250, 10, 20, 1, 2, 3);
  check("DecodeImage(a)", INPUTS(bmp), 0, first);
  check("DecodeGif(a)", INPUTS(gif), 0, both);
  check("DecodeImage(a)", INPUTS(gif), 0, both);
  check("DecodeImage(a) expand_animations=false", INPUTS(gif), 0, first);
  check("DecodeGif(a)", INPUTS(SCALAR(PNG_FILE)), 0,
        NUMBERS(UINT8, GF_SHAPE(1, 1, 2, 3), 250, 10, 20, 0, 128, 255));
  check_refused("DecodePng(a)", INPUTS(gif), "has 2 frames");
  check_refused("DecodeBmp(a) channels=1", INPUTS(bmp), "3 or 4 channels");
}

TEST(a_jpeg_file_is_measured_and_cropped) {
  GF_SCRATCH(arena, test_context());
  gf_tensor jpeg = SCALAR(JPEG_FILE);
  check("ExtractJpegShape(a) output_type=int64", INPUTS(jpeg), 0,
        NUMBERS(INT64, GF_SHAPE(3), 1, 2, 3));
  check("DecodeAndCropJpeg(a, b)", INPUTS(jpeg, NUMBERS(INT32, GF_SHAPE(4), 0, 1, 1, 1)), 0,
        NUMBERS(UINT8, GF_SHAPE(1, 1, 3), 5, 125, 247));
  check_refused("DecodeAndCropJpeg(a, b)", INPUTS(jpeg, NUMBERS(INT32, GF_SHAPE(4), 0, 1, 1, 2)),
                "crop_window is");
}

static gf_tensor encode(gf_arena *arena, const char *line, gf_tensor image) {
  gf_tensor *file;
  assert_ok(try_node(arena, line, &image, 1, &file));
  return *file;
}

static bool holds(gf_tensor file, gf_bytes part) {
  const gf_bytes *bytes = file.data;
  return memmem(bytes->data, bytes->size, part.data, part.size) != NULL;
}

TEST(encoded_images_decode_to_themselves) {
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  const gf_tensor deep =
      test_random_tensor(&arena, &seed, GF_UINT16, GF_SHAPE(90, 70, 4), 0, 65535);
  check("DecodePng(a) dtype=uint16", INPUTS(encode(&arena, "EncodePng(a)", deep)), 0, deep);
  const gf_tensor noise = test_random_tensor(&arena, &seed, GF_UINT8, GF_SHAPE(90, 70, 3), 0, 255);
  gf_tensor *decoded;
  assert_ok(
      try_node(&arena, "DecodeJpeg(a) dct_method='INTEGER_ACCURATE'",
               INPUTS(encode(&arena, "EncodeJpeg(a) quality=100 chroma_downsampling=false", noise)),
               &decoded));
  assert_tensors_close(decoded, &noise, 0.04);
  // A progressive file has the marker SOF2; the JFIF header ends with the unit and the densities.
  const gf_tensor file = encode(&arena,
                                "EncodeJpeg(a) progressive=true density_unit='cm' x_density=7 "
                                "y_density=9 xmp_metadata='<a/>'",
                                noise);
  assert_true(holds(file, BYTES("\xff\xc2")) && holds(file, BYTES("\1\1\2\0\7\0\x09")) &&
              holds(file, BYTES("xap/1.0/\0<a/>")));
  check_refused("EncodeJpeg(a) format='grayscale'", INPUTS(noise), "has 3 channels");
  check_refused("EncodeJpegVariableQuality(a, b)",
                INPUTS(noise, NUMBERS(INT32, GF_SCALAR_SHAPE, 101)), "quality is 101");
}

TEST(an_image_file_that_is_cut_short_is_refused) {
  enum { AFTER_PIXELS = 16 };
  const gf_bytes files[] = {BYTES(PNG_FILE), BYTES(JPEG_FILE), BYTES(BMP_FILE)};
  for (size_t i = 0; i < GF_COUNT_OF(files); i++) {
    for (size_t size = 4; size < files[i].size - AFTER_PIXELS; size++) {
      check_refused("DecodeImage(a)", INPUTS(STRING_OF(((gf_bytes){files[i].data, size}))),
                    "file cannot be read");
    }
  }
}

// Feature x holds the floats 1 and 2.
#define EXAMPLE "\n\x13\n\x11\n\1x\x12\x0c\x12\n\n\x08\0\0\x80?\0\0\0@"

TEST(examples_are_parsed) {
  GF_SCRATCH(arena, test_context());
  const char *line =
      "ParseExample(a, b, c) Nsparse=1 Ndense=0 sparse_types:types=[float] Tdense:types=[] "
      "dense_shapes:shapes=[]";
  gf_tensor examples = PAIR("", EXAMPLE), names = PAIR("", "");
  check(line, INPUTS(examples, names, SCALAR("x")), 0, NUMBERS(INT64, GF_SHAPE(2, 2), 1, 0, 1, 1));
  check(line, INPUTS(examples, names, SCALAR("x")), 1, NUMBERS(FLOAT, GF_SHAPE(2), 1, 2));
  check_refused(line, INPUTS(PAIR("", "\n\x13\n"), names, SCALAR("x")), "example 1: it is not");
}

RUN_TESTS(cmocka_unit_test(strings_are_joined_and_cut),
          cmocka_unit_test(numbers_and_strings_convert),
          cmocka_unit_test(wav_files_are_decoded_and_encoded),
          cmocka_unit_test(base64_is_web_safe_and_padded_if_asked),
          cmocka_unit_test(image_files_are_decoded),
          cmocka_unit_test(bmp_and_gif_files_are_decoded),
          cmocka_unit_test(a_jpeg_file_is_measured_and_cropped),
          cmocka_unit_test(encoded_images_decode_to_themselves),
          cmocka_unit_test(an_image_file_that_is_cut_short_is_refused),
          cmocka_unit_test(examples_are_parsed))
