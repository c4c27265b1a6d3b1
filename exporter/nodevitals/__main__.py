from nodevitals.cli import main

main(prog_name="nodevitals")
