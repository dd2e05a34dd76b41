from topoi.app.cli import main

main()
